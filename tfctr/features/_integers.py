"""Tells a column of integer ids from a column of integer quantities."""

import re

import numpy as np

from tfctr.io._cells import words_of

_ID_WORDS = """
    id ids uid uuid guid key code zip zipcode postcode sku type kind category cat class group
    segment status user item ad product campaign advertiser publisher site app device store shop
    movie city country region brand channel slot weekday dow
"""
_QUANTITY_WORDS = """
    count counts cnt n num total sum price cost amount bid revenue income age qty quantity size
    length width height duration seconds ms minutes hours days score rank views clicks impressions
    visits purchases orders distance
"""
_FEW = 32  # So few values get an embedding each, whichever kind they are.


def are_ids(name: str, x: np.ndarray, labels: np.ndarray | None) -> bool | None:
    """Whether the integers `x`, in the order of their rows, name things and do not measure them.

    It is None if they may do either, or both, as ids that are numbered by frequency do.
    """
    if (hint := name_hint(name)) is not None:
        return hint
    values, index, counts = np.unique(x, return_inverse=True, return_counts=True)
    if len(values) <= 2 or (len(values) <= _FEW and len(x) > _FEW and values[0] > 1):
        return True
    if len(values) == len(x) and (len(x) <= _FEW or np.all(np.diff(x) > 0)):
        return len(x) > _FEW
    if len(spikes := _spikes(values, counts)):
        return None if _are_rounded(spikes, values) else True
    if labels is not None and labels.std():
        residuals = (labels - labels.mean()) / labels.std()
        jumps, drift = _neighbours(np.bincount(index, residuals), counts)
        if _is_positive(jumps):
            return True if jumps.mean() > drift.mean() else None
        if _is_positive(drift):
            return False
        if len(values) > len(x) / 2 and _has_trend(index, residuals):
            return False
    if _is_flat(values, counts):
        return True
    return None if 2 * len(values) > values[-1] - values[0] else False  # Ids leave few gaps.


def name_hint(name: str) -> bool | None:
    """The last telling word decides: `user_age` is a quantity and `price_id` an id."""
    words = words_of(name)
    if len(words) > 1 and words[0] in ("n", "num", "count", "total"):
        return False
    if words and re.fullmatch(f"({'|'.join(_ID_WORDS.split())})id", words[-1]):
        return True
    if words and words[-1] in _ID_WORDS.split():
        return True
    return False if set(words) & set(_QUANTITY_WORDS.split()) else None


def _spikes(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The values that are far more common than both neighbours, if many rows hold such a one.

    A quantity has a smooth histogram, but for a spike at a floor or a cap.
    """
    gaps = np.diff(values)
    adjacent = gaps == np.gcd.reduce(gaps)
    neighbours = np.maximum(counts[:-2] * adjacent[:-1], counts[2:] * adjacent[1:])
    inner = counts[1:-1]
    stands_out = inner > 2 * neighbours + 2
    are_several = stands_out.sum() >= min(3, max(len(inner), 1))
    return values[1:-1][stands_out & are_several & (inner @ stands_out > 0.1 * inner.sum())]


def _are_rounded(spikes: np.ndarray, values: np.ndarray) -> bool:
    """Whether the spikes are at multiples of 5, as those of numbers that people report are."""
    return bool(np.mean(spikes % 5 == 0) >= 0.7 and np.any(values % 5))


def _neighbours(sums: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far the mean label jumps between neighbouring values, and how far it drifts."""
    z = (sums / np.sqrt(counts))[counts >= 5]
    jumps = np.diff(z) ** 2 / 2 - 1  # 0 on average where neighbours differ by chance alone.
    drift = z[1:] * z[:-1]  # 0 on average where neighbours have nothing in common.
    return jumps, drift


def _has_trend(index: np.ndarray, residuals: np.ndarray) -> bool:
    """Whether the mean label differs between the eighths of values that hardly ever recur."""
    eighth = 8 * index // (index.max() + 1)
    chi_square = np.bincount(eighth, residuals) ** 2 / np.bincount(eighth).clip(1)
    return bool(chi_square.sum() > 30)  # By chance, once in 10,000 columns.


def _is_positive(x: np.ndarray) -> bool:
    return len(x) >= 7 and bool(x.mean() > 3 * x.std() / np.sqrt(len(x)))


def _is_flat(values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the values fill their range about evenly, as serial numbers do."""
    position = (values - values[0] + 1) / (values[-1] - values[0] + 1)
    distance = np.abs(np.cumsum(counts) / counts.sum() - position).max()
    return bool(distance < 0.1 + 1 / np.sqrt(counts.sum()))
