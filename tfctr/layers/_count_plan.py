"""Which combinations of fields are counted, how much room that takes, and which can be trusted."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from tfctr.features import FeatureSpec, Field
from tfctr.layers._count_table import MAX_COMBINATIONS, CountTable

_MAX_SINGLES, _MAX_PAIRS, _MAX_TRIPLES = 100, 32, 8
_SPARSE_PAIRS = 8
_CROSSED = 7
_MIN_KEYS = 1 << 12
_MIN_COVERAGE = 0.02
_STANDARD_ERRORS = 4
_RARE, _STEP, _BINS = 0.005, 0.1, 256


def combinations(spec: FeatureSpec, sparse: bool = False) -> list[list[str]]:
    """Single fields; pairs and triples with the two largest fields; and other pairs that recur.

    A sparse log gets a few pairs only. Where even the largest triple recurs, the largest fields
    are combined in every way. Sequences are left out: a history changes just after a click, so the
    other rows that have it would tell a row's label.
    """
    coded = (
        f for f in spec.fields if (f.statistics.distinct or not f.is_dense) and not f.is_sequence
    )
    fields = sorted(coded, key=lambda field: -values_of(field))[:_MAX_SINGLES]
    chosen: list[Sequence[Field]] = [[field] for field in fields]

    def size(own: Sequence[Field]) -> int:
        return math.prod(map(values_of, own))

    def recurs(own: Sequence[Field]) -> bool:
        return size(own) <= spec.num_rows

    if recurs(fields[:3]):
        chosen += [own for k in (2, 3) for own in itertools.combinations(fields[:_CROSSED], k)]
    else:
        pairs = [(a, b) for i, a in enumerate(fields[:2]) for b in fields[i + 1 :]]
        others = [own for own in itertools.combinations(fields[2:], 2) if recurs(own)]
        pairs = [*sorted(pairs, key=size, reverse=True), *sorted(others, key=size, reverse=True)]
        triples = [[*fields[:2], third] for third in fields[2 : 2 + _MAX_TRIPLES]]
        chosen += pairs[:_SPARSE_PAIRS] if sparse else [*pairs[:_MAX_PAIRS], *triples]
    return [[field.name for field in own] for own in chosen]


def capacity(spec: FeatureSpec, positions: Sequence[Sequence[int]]) -> int:
    """Places for the keys of the spec's rows: twice what they need if they repeat, as most do."""

    def keys(field: Field) -> int:
        many = spec.num_rows if len(field.slots) > 1 else field.statistics.distinct
        return 2 + max(field.num_values, many)

    possible = (math.prod(keys(spec.fields[i]) for i in own) for own in positions)
    return _MIN_KEYS + sum(min(2 * count, spec.num_rows) for count in possible)


def in_training(
    table: CountTable, count: int, smoothing: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each combination's mean and least log count in training, and gates for its rate and count.

    The least is a low quantile. A network has not learnt what a count below it means, such as that
    of a new weekday.

    Both gates are shut if other folds hardly ever hold a row's key, as when it is made of all the
    fields: training would see nothing where scoring sees much. The rate's is shut if it tells the
    opposite of a row's label. Negatives that were sampled for a click do that, and so give it away.
    """
    (keys, own), others = table.entries()
    which = (keys & MAX_COMBINATIONS) - 1

    def summed(x: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(which, column, count) for column in x.T], axis=1)

    n, rest = own[..., 0], np.maximum(others[..., 0], 0)
    rows = np.maximum(summed(n).max(axis=0), 1e-30)
    means = summed(own[..., 1]) / np.maximum(summed(n), 1e-30)
    excess, others_excess = (x[..., 1] - means[which] * x[..., 0] for x in (own, others))
    agreement = excess * others_excess / (n + rest + smoothing)
    honest = summed(agreement) >= -_STANDARD_ERRORS * np.sqrt(2 * summed(agreement**2))
    covered = summed(n * (rest > 0)) >= _MIN_COVERAGE * rows
    logs = np.log1p(rest)
    floors = [_low_quantiles(which, *own, count) for own in zip(logs.T, n.T, strict=True)]
    return summed(n * logs) / rows, np.transpose(floors), np.hstack([honest & covered, covered])


def _low_quantiles(which: np.ndarray, x: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    bins = np.minimum(x / _STEP, _BINS - 1).astype(np.int64)
    below = np.bincount(which * _BINS + bins, weights, count * _BINS).reshape(count, -1).cumsum(1)
    return _STEP * np.argmax(below >= _RARE * below[:, -1:], axis=1)


def values_of(field: Field) -> int:
    """How many values of a field have embeddings that are in use."""
    return min(field.num_values, field.statistics.distinct or field.num_values)
