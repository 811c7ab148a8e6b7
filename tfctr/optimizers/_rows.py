"""Adam's update for a sparse gradient."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from tfctr import _xla

# With more lookups than this share of a table's rows, a pass over all of it beats random access.
_DENSE_SHARE = 0.25


class Settings(NamedTuple):
    rate: tf.Tensor  # Corrected for the moments' bias.
    beta_1: tf.Tensor
    beta_2: tf.Tensor
    epsilon: tf.Tensor


class RowUpdate:
    """Updates one table and its moments, by whichever of two routes is faster for the gradient."""

    def __init__(self, weights: tf.Variable, m: tf.Variable, v: tf.Variable) -> None:
        self._state = weights, m, v
        self._rows = weights.shape[0]
        with tf.init_scope():  # It means nothing between steps, so it is not saved.
            self._scratch = tf.Variable(tf.zeros([self._rows], tf.int64), trainable=False)
        self.apply = _xla.Compiled(self._apply)

    def _apply(self, indices: tf.Tensor, values: tf.Tensor, settings: Settings) -> None:
        tf.cond(
            tf.size(indices) >= int(self._rows * _DENSE_SHARE),
            lambda: self._whole_table(indices, values, settings),
            lambda: self._touched_rows(indices, values, settings),
        )

    def _whole_table(self, indices: tf.Tensor, values: tf.Tensor, settings: Settings) -> None:
        updated = _step(self._state, sum_rows(values, indices, self._rows), settings)
        for variable, value in zip(self._state, updated, strict=True):
            variable.assign(value)

    def _touched_rows(self, indices: tf.Tensor, values: tf.Tensor, settings: Settings) -> None:
        # Repeats of a row agree on one of their positions, whichever was written last, and sum
        # their gradients there. This is several times faster than sorting or `tf.unique`.
        count = tf.size(indices)
        self._scratch.scatter_update(tf.IndexedSlices(tf.cast(tf.range(count), tf.int64), indices))
        leaders = tf.cast(tf.gather(self._scratch, indices), tf.int32)
        gradient = tf.gather(sum_rows(values, leaders, count), leaders)
        updated = _step([tf.gather(x, indices) for x in self._state], gradient, settings)
        for variable, value in zip(self._state, updated, strict=True):
            variable.scatter_update(tf.IndexedSlices(value, indices))


def merge(gradient: tf.IndexedSlices) -> tf.IndexedSlices:
    """Sums each row's gradients into one of its slices, and zeroes its others."""
    order = tf.argsort(gradient.indices)
    indices = tf.gather(gradient.indices, order)
    leaders = tf.searchsorted(indices, indices)
    values = sum_rows(tf.gather(gradient.values, order), leaders, tf.size(indices))
    return tf.IndexedSlices(values, indices, gradient.dense_shape)


def _step(state: Sequence[tf.Tensor], gradient: tf.Tensor, settings: Settings) -> list[tf.Tensor]:
    (w, m, v), (rate, beta_1, beta_2, epsilon) = state, settings
    moves = tf.reduce_any(gradient != 0, axis=list(range(1, len(w.shape))), keepdims=True)
    m = tf.where(moves, m + (gradient - m) * (1 - beta_1), m)
    v = tf.where(moves, v + (tf.square(gradient) - v) * (1 - beta_2), v)
    return [tf.where(moves, w - rate * m / (tf.sqrt(v) + epsilon), w), m, v]


def sum_rows(values: tf.Tensor, indices: tf.Tensor, rows: int | tf.Tensor) -> tf.Tensor:
    if len(values.shape) != 2:
        return tf.math.unsorted_segment_sum(values, indices, rows)
    # XLA adds a row in one instruction if its width is a power of two: three times as fast.
    width = values.shape[1]
    padded = tf.pad(values, [[0, 0], [0, (1 << (width - 1).bit_length()) - width]])
    return tf.math.unsorted_segment_sum(padded, indices, rows)[:, :width]
