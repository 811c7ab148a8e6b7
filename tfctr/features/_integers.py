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


def are_ids(name: str, x: np.ndarray, labels: np.ndarray | None) -> bool:
    """Whether the integers `x`, in the order of their rows, name things and do not measure them."""
    if (hint := _name_hint(name)) is not None:
        return hint
    values, index, counts = np.unique(x, return_inverse=True, return_counts=True)
    if len(values) <= 2 or (len(values) <= _FEW and len(x) > _FEW and values[0] > 1):
        return True
    if len(values) == len(x):
        return len(x) > _FEW and bool(_is_flat(values, counts) or np.all(np.diff(x) > 0))
    if _is_spiky(values, counts):
        return True
    if labels is not None and (jagged := _label_is_jagged(index, counts, labels)) is not None:
        return jagged
    return _is_flat(values, counts)


def _name_hint(name: str) -> bool | None:
    """The last telling word decides: `user_age` is a quantity and `price_id` an id."""
    words = words_of(name)
    if len(words) > 1 and words[0] in ("n", "num", "count", "total"):
        return False
    if words and re.fullmatch(f"({'|'.join(_ID_WORDS.split())})id", words[-1]):
        return True
    if words and words[-1] in _ID_WORDS.split():
        return True
    return False if set(words) & set(_QUANTITY_WORDS.split()) else None


def _is_spiky(values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether many rows hold a value far more common than both of its neighbours.

    A quantity has a smooth histogram, but for a spike at a floor or a cap.
    """
    gaps = np.diff(values)
    adjacent = gaps == np.gcd.reduce(gaps)
    neighbours = np.maximum(counts[:-2] * adjacent[:-1], counts[2:] * adjacent[1:])
    inner = counts[1:-1]
    spikes = inner[inner > 2 * neighbours + 2]
    return len(spikes) >= min(3, max(len(inner), 1)) and spikes.sum() > 0.1 * inner.sum()


def _label_is_jagged(index: np.ndarray, counts: np.ndarray, labels: np.ndarray) -> bool | None:
    """Whether the mean label jumps between neighbouring values (True) or drifts (False)."""
    common = counts >= 5
    if common.sum() < 8 or not labels.std():
        return None
    residuals = np.bincount(index, (labels - labels.mean()) / labels.std())
    z = (residuals / np.sqrt(counts))[common]
    jumps = np.diff(z) ** 2 / 2 - 1  # 0 on average where neighbours differ by chance alone.
    drift = z[1:] * z[:-1]  # 0 on average where neighbours have nothing in common.
    if _is_positive(jumps) and jumps.mean() > drift.mean():
        return True
    return False if _is_positive(drift) else None


def _is_positive(x: np.ndarray) -> bool:
    return bool(x.mean() > 3 * x.std() / np.sqrt(len(x)))


def _is_flat(values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the values fill their range about evenly, as serial numbers do."""
    position = (values - values[0] + 1) / (values[-1] - values[0] + 1)
    distance = np.abs(np.cumsum(counts) / counts.sum() - position).max()
    return bool(distance < 0.1 + 1 / np.sqrt(counts.sum()))
