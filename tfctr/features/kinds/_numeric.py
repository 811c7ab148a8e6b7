"""One number in each row."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.features.kinds._feature import Feature, Raw
from tfctr.features.kinds._field import MISSING, Encoded, Field, Layout, int64, numbered_codes
from tfctr.features.kinds._learner import State
from tfctr.features.kinds._vocabularies import Vocabularies
from tfctr.io import _cells, _quantities
from tfctr.io._source import Block

_FLOAT_MAX = float(np.finfo(np.float32).max)
_MAX_OWN_BUCKETS = 4096
_MAX_SCALED = 8.0  # About 1,500 spreads from the median.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Quantiles(State):
    """What was learnt about a column of numbers.

    Attributes:
        boundaries: The smallest number of each bucket but the first.
        center: The median.
        spread: The interquartile range, or the mean deviation where that is 0.
    """

    boundaries: Sequence[float] = dataclasses.field(default=(), repr=False)
    center: float = 0.0
    spread: float = 1.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Numeric(Feature):
    """A column of numbers, read as float32.

    Args:
        name: The column.
        buckets: The most quantile buckets to cut it into. Each has an embedding.
        continuous: Multiplies one embedding by the number, in place of bucketing it.
        scale: Whether a continuous number becomes `asinh((x - median) / spread)`, which tames
            outliers. If False it enters as it is, and an infinity counts as missing.
        decimals: Identifies the number in HCNet's pairs by its value, truncated to this many
            decimals. By default its bucket identifies it.
        exact: Also gives each value that recurs a bucket of its own, up to the 4,096 commonest.
            That serves ids as well as quantities.
        unit: What may stand beside each number in text, such as `"$"`, `"%"` or `""`. It is
            dropped, and so are marks of thousands. `(3.75)` and `3.75-` are then negative.
        duration: Reads a table's durations, and text such as `01:02:03` or `2m 3s`, as seconds.

    Examples:
        >>> feature = tfctr.Numeric("price", buckets=2)
        >>> spec = tfctr.FeatureSpec([feature]).adapt({"price": [1.0, 2.0, 3.0, 4.0]})
        >>> spec.fields[0].statistics.boundaries
        (3.0,)
    """

    state_type = Quantiles

    buckets: int = 32
    continuous: bool = False
    scale: bool = True
    decimals: int | None = None
    exact: bool = False
    unit: str | None = None
    duration: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._count("buckets", minimum=2, maximum=65_536)
        for flag in "continuous", "scale", "exact", "duration":
            _checks.choice(flag, getattr(self, flag), (False, True))
        if not isinstance(self.unit, str | None) or (self.duration and self.unit is not None):
            raise _checks.invalid("unit", "some text, or None beside `duration`", self.unit)
        if self.decimals is not None:
            self._count("decimals", minimum=0, maximum=9)

    @property
    def raw(self) -> Raw:
        return Raw(tf.float32)

    def read(self, block: Block) -> np.ndarray:
        advice = f"If the column holds categories, declare tfctr.Categorical({self.name!r})."
        cells = block.table[self.name]
        if self.duration and pa.types.is_duration(cells.type):
            return (cells.to_numpy() / np.timedelta64(1, "s")).astype(np.float32)
        if self.unit is None and not self.duration:
            return self.raw.read(block, self.name, advice)
        text = _cells.read_text(block, self.name)
        if self.unit is None:
            numbers, unreadable = _quantities.parse_durations(text)
        else:
            numbers, unreadable = _quantities.parse_amounts(text, self.unit)
        block.reject(self.name, unreadable, f"which is not a number{self._reading}. {advice}")
        with np.errstate(over="ignore"):
            return numbers.astype(np.float32)

    def learn(self, sample: np.ndarray) -> Quantiles:
        if not sample.size:
            return Quantiles()
        x = np.sort(np.clip(sample, -_FLOAT_MAX, _FLOAT_MAX)).astype(np.float64)
        low, center, high = np.quantile(x, [0.25, 0.5, 0.75])
        spread = high - low or np.abs(x - center).mean() or 1.0
        own = _around_recurring(x) if self.exact else []
        return Quantiles(
            boundaries=tuple(sorted({*_boundaries(x, self.buckets), *own})),
            center=float(center),
            spread=float(np.clip(spread, 1e-30, _FLOAT_MAX)),
        )

    def layout(self, state: Quantiles) -> list[Layout]:
        if self.continuous:
            return [Layout(2, dense=True)]
        return [Layout(2 + len(state.boundaries), ordered=True)]

    @classmethod
    def encode_all(
        cls, fields: Sequence[Field], columns: Mapping[str, tf.Tensor], vocabularies: Vocabularies
    ) -> Encoded:
        features, states = [f.feature for f in fields], [f.statistics for f in fields]
        continuous = [feature.continuous for feature in features]
        unscaled = [feature.continuous and not feature.scale for feature in features]
        missing_rows = tf.constant([field.missing_row for field in fields])

        x = tf.stack([columns[field.name] for field in fields], axis=1)
        present = tf.where(unscaled, tf.math.is_finite(x), ~tf.math.is_nan(x))
        x = tf.clip_by_value(tf.where(present, x, 0.0), -_FLOAT_MAX, _FLOAT_MAX)
        buckets = _bucketize(states, x)
        ids, values, codes = buckets, tf.ones_like(x), tf.cast(buckets, tf.int64)
        if any(continuous):
            ids = tf.where(continuous, 0, buckets)
            values = tf.where(present & continuous, tf.where(unscaled, x, _scale(states, x)), 1.0)
        if any(truncated := [feature.decimals is not None for feature in features]):
            codes = tf.where(truncated, _truncate(x, [f.decimals or 0 for f in features]), codes)
        ids = tf.where(present, missing_rows + 1 + ids, missing_rows)
        return Encoded(ids, values, tf.where(present, codes, int64(MISSING)))

    def row_codes(self, field: Field) -> np.ndarray | None:
        return None if self.continuous or self.decimals is not None else numbered_codes(field)

    def describe(self, field: Field) -> str:
        if not self.continuous:
            own = ", one for each value that recurs" * self.exact
            return f"{field.num_values:,} buckets{self._reading}{own}"
        scaling = f"median {field.statistics.center:.4g}, spread {field.statistics.spread:.4g}"
        return f"continuous{self._reading}, {scaling if self.scale else 'unscaled'}"

    def values(self, field: Field) -> Sequence[Any]:
        return [-np.inf, *field.statistics.boundaries]

    def probes(self, state: Quantiles) -> list[Any]:
        return [np.nan, state.center, *state.boundaries[::8]]

    @property
    def _reading(self) -> str:
        return " of seconds" if self.duration else f" of {self.unit}" * bool(self.unit)


def _boundaries(x: np.ndarray, buckets: int) -> tuple[float, ...]:
    """Cuts sorted numbers into buckets of about equal size.

    Each bucket takes its share of what the ones before it left, so a value that fills half the
    column uses up one bucket and not half of them.
    """
    values, starts = np.unique(x, return_index=True)
    if len(values) <= buckets:
        return tuple(values[1:].tolist())
    cuts = [0]
    for left in range(buckets, 1, -1):
        start = starts[cuts[-1]]
        target = start + (len(x) - start) / left
        cut = max(int(np.searchsorted(starts, target, side="right")) - 1, cuts[-1] + 1)
        if cut == len(values):
            break
        cuts.append(cut)
    return tuple(values[cuts[1:]].tolist())


def _around_recurring(x: np.ndarray) -> list[float]:
    """The boundaries that set each of the commonest values apart from all others."""
    values, counts = np.unique(x, return_counts=True)
    common = np.argsort(-counts, kind="stable")[: min(np.sum(counts > 1), _MAX_OWN_BUCKETS)]
    cuts = np.union1d(common, common + 1)
    return values[cuts[(cuts > 0) & (cuts < len(values))]].tolist()


def _bucketize(states: Sequence[Quantiles], x: tf.Tensor) -> tf.Tensor:
    width = 1 + max(len(state.boundaries) for state in states)
    boundaries = np.full((len(states), width), np.inf, np.float32)
    for row, state in zip(boundaries, states, strict=True):
        row[: len(state.boundaries)] = state.boundaries
    return tf.transpose(tf.searchsorted(boundaries, tf.transpose(x), side="right"))


def _scale(states: Sequence[Quantiles], x: tf.Tensor) -> tf.Tensor:
    centers = [state.center for state in states]
    spreads = [state.spread for state in states]
    return tf.clip_by_value(tf.asinh((x - centers) / spreads), -_MAX_SCALED, _MAX_SCALED)


def _truncate(x: tf.Tensor, decimals: list[int]) -> tf.Tensor:
    """Returns `x · 10^decimals` without its fraction, for the decimal that `x` stands for.

    The float32 nearest to 0.29 is slightly less, and plain truncation would make it 0.28.
    """
    powers = tf.constant([10.0**k for k in decimals], tf.float64)
    shifted = tf.clip_by_value(tf.cast(x, tf.float64) * powers, -(2.0**62), 2.0**62)
    nearest = tf.round(shifted)
    exact = tf.cast(nearest / powers, tf.float32) == x
    return tf.cast(tf.where(exact, nearest, shifted), tf.int64)
