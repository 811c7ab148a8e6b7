"""Sums a table's sparse gradient over replicas, in whichever form is smaller."""

import numpy as np
import tensorflow as tf

from tfctr._utils import _xla
from tfctr.optimizers._repeats import Groups, group, sum_rows

_POWERS_OF_TWO = 2 ** np.arange(10, 31, dtype=np.int32)


class Exchange:
    """Both forms are sent on every step, one of them with a single row of zeros, because the
    choice depends on the batch and a collective cannot stand in a branch."""

    def __init__(self, shape: tf.TensorShape) -> None:
        self._rows, self._row_size = shape[0], shape[1:].num_elements()
        self._group = _xla.Compiled(group)
        self._sums = _xla.Compiled(Groups.sums)
        self._sum_rows = _xla.Compiled(sum_rows)

    def __call__(self, gradient: tf.IndexedSlices) -> tf.IndexedSlices:
        replica = tf.distribute.get_replica_context()
        indices, values = gradient.indices, gradient.values
        count, rows, _ = groups = self._group(indices, self._rows)
        total = replica.all_reduce("SUM", tf.cast(count, tf.int64))

        # A ring passes a dense table round twice, and each replica's rows and their numbers once.
        is_dense = total * (self._row_size + 1) > 2 * self._rows * self._row_size
        nothing = tf.zeros([1, *values.shape[1:]], values.dtype)
        table, indices, values = tf.cond(
            is_dense,
            lambda: (self._sum_rows(values, indices, self._rows), tf.zeros([1], tf.int32), nothing),
            lambda: (nothing, rows[:count], self._sums(groups, values)[:count]),
        )
        table = replica.all_reduce("SUM", table)
        indices = tf.concat([tf.range(tf.shape(table)[0]), replica.all_gather(indices, 0)], 0)
        values = tf.concat([table, replica.all_gather(values, 0)], 0)

        # The update is compiled for each length, so pad to a power of two.
        size = tf.size(indices)
        length = tf.reduce_min(tf.where(size <= _POWERS_OF_TWO, _POWERS_OF_TWO, tf.int32.max))
        padding = [[0, tf.where(is_dense, 0, length - size)]]
        return tf.IndexedSlices(
            tf.pad(values, padding + [[0, 0]] * (len(values.shape) - 1)),
            tf.pad(indices, padding),
            gradient.dense_shape,
        )
