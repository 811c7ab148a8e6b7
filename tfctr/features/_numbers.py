"""Encodes numbers, vectors and times."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfctr.features._codes import MISSING, Part, int64
from tfctr.features._fields import Field, time_part
from tfctr.features._kinds import Numeric
from tfctr.io import _times

FLOAT_MAX = float(np.finfo(np.float32).max)
_MAX_SCALED = 8.0  # About 1,500 spreads from the median.


def encode_numbers(fields: Sequence[Field], x: tf.Tensor) -> Part:
    """Encodes `[batch, fields]` numbers, with NaN for missing."""
    features = [field.feature for field in fields if isinstance(field.feature, Numeric)]
    continuous = [feature.continuous for feature in features]
    unscaled = [feature.continuous and not feature.scale for feature in features]
    missing_rows = tf.constant([field.missing_row for field in fields])

    present = tf.where(unscaled, tf.math.is_finite(x), ~tf.math.is_nan(x))
    x = tf.clip_by_value(tf.where(present, x, 0.0), -FLOAT_MAX, FLOAT_MAX)
    buckets = _bucketize(fields, x)
    ids, values, codes = buckets, tf.ones_like(x), tf.cast(buckets, tf.int64)
    if any(continuous):
        ids = tf.where(continuous, 0, buckets)
        values = tf.where(present & continuous, tf.where(unscaled, x, _scale(fields, x)), 1.0)
    if any(truncated := [feature.decimals is not None for feature in features]):
        codes = tf.where(truncated, _truncate(x, [f.decimals or 0 for f in features]), codes)
    ids = tf.where(present, missing_rows + 1 + ids, missing_rows)
    return Part(fields, ids, values, tf.where(present, codes, int64(MISSING)))


def encode_vector(field: Field, x: tf.Tensor) -> Part:
    """Encodes `[batch, size]` numbers. HCNet sees one value in this field, whatever the vector."""
    ids = tf.zeros_like(x, tf.int32) + tf.range(field.rows.start, field.rows.stop)
    values = tf.where(tf.math.is_finite(x), x, 0.0)
    return Part([field], ids, values, tf.zeros_like(x[:, :1], tf.int64))


def encode_time(field: Field, seconds: tf.Tensor) -> Part:
    """Encodes one part of `[batch]` times."""
    present = seconds[:, None] >= 0
    part = _times.part_of(seconds, time_part(field.name))[:, None]
    ids = field.missing_row + tf.where(present, 1 + tf.cast(part, tf.int32), 0)
    return Part(
        [field], ids, tf.ones_like(ids, tf.float32), tf.where(present, part, int64(MISSING))
    )


def _bucketize(fields: Sequence[Field], x: tf.Tensor) -> tf.Tensor:
    width = 1 + max(len(field.statistics.boundaries) for field in fields)
    boundaries = np.full((len(fields), width), np.inf, np.float32)
    for row, field in zip(boundaries, fields, strict=True):
        row[: len(field.statistics.boundaries)] = field.statistics.boundaries
    return tf.transpose(tf.searchsorted(boundaries, tf.transpose(x), side="right"))


def _scale(fields: Sequence[Field], x: tf.Tensor) -> tf.Tensor:
    centers = [field.statistics.center for field in fields]
    spreads = [field.statistics.spread for field in fields]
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
