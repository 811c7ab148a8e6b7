"""Adam's update for a sparse gradient."""

from collections.abc import Sequence

import tensorflow as tf

from tfctr import _xla

# With more lookups than this share of a table's rows, a pass over all of it beats random access.
_DENSE_SHARE = 0.25


class Scratch:
    """One integer for each row of each table. It means nothing between steps, and is not saved."""

    def __init__(self) -> None:
        self._variables: dict[int, tf.Variable] = {}

    def for_variable(self, index: int, variable: tf.Variable) -> tf.Variable:
        if index not in self._variables:
            with tf.init_scope():
                zeros = tf.zeros(variable.shape[:1], tf.uint32)
                self._variables[index] = tf.Variable(zeros, trainable=False)
        return self._variables[index]


@_xla.compiled
def adam(
    state: Sequence[tf.Variable],
    scratch: tf.Variable,
    indices: tf.Tensor,
    values: tf.Tensor,
    settings: Sequence[tf.Tensor],
) -> None:
    """Updates the weights, momentums and velocities in `state`, by whichever route is faster."""
    rows = state[0].shape[0]
    values = tf.cast(values, state[0].dtype)

    def whole_table() -> None:
        updated = _step([tf.identity(x) for x in state], _sum_rows(values, indices, rows), settings)
        for variable, value in zip(state, updated, strict=True):
            variable.assign(value)

    def touched_rows() -> None:
        # Repeats of a row agree on one of their positions, whichever was written last, and sum
        # their gradients there. This is several times faster than sorting or `tf.unique`.
        count = tf.size(indices)
        scratch.scatter_update(tf.IndexedSlices(tf.cast(tf.range(count), tf.uint32), indices))
        leaders = tf.cast(tf.gather(scratch, indices), tf.int32)
        gradient = tf.gather(_sum_rows(values, leaders, count), leaders)
        updated = _step([tf.gather(x, indices) for x in state], gradient, settings)
        for variable, value in zip(state, updated, strict=True):
            variable.scatter_update(tf.IndexedSlices(value, indices))

    tf.cond(tf.size(indices) >= int(rows * _DENSE_SHARE), whole_table, touched_rows)


def merge(gradient: tf.IndexedSlices) -> tf.IndexedSlices:
    """Sums each row's gradients into one of its slices, and zeroes its others."""
    order = tf.argsort(gradient.indices)
    indices = tf.gather(gradient.indices, order)
    leaders = tf.searchsorted(indices, indices)
    values = _sum_rows(tf.gather(gradient.values, order), leaders, tf.size(indices))
    return tf.IndexedSlices(values, indices, gradient.dense_shape)


def _step(
    state: Sequence[tf.Tensor], gradient: tf.Tensor, settings: Sequence[tf.Tensor]
) -> list[tf.Tensor]:
    (w, m, v), (rate, beta_1, beta_2, epsilon) = state, settings
    moves = tf.reduce_any(gradient != 0, axis=list(range(1, len(w.shape))), keepdims=True)
    m = tf.where(moves, m + (gradient - m) * (1 - beta_1), m)
    v = tf.where(moves, v + (tf.square(gradient) - v) * (1 - beta_2), v)
    return [tf.where(moves, w - rate * m / (tf.sqrt(v) + epsilon), w), m, v]


def _sum_rows(values: tf.Tensor, indices: tf.Tensor, rows: int | tf.Tensor) -> tf.Tensor:
    if len(values.shape) != 2:
        return tf.math.unsorted_segment_sum(values, indices, rows)
    # XLA adds a row in one instruction if its width is a power of two: three times as fast.
    width = values.shape[1]
    padded = tf.pad(values, [[0, 0], [0, (1 << (width - 1).bit_length()) - width]])
    return tf.math.unsorted_segment_sum(padded, indices, rows)[:, :width]
