"""Sums a table's sparse gradient over replicas, in whichever form is smaller."""

import tensorflow as tf

from tfctr import _xla
from tfctr.optimizers._rows import sum_rows

_HASHING_COST = 16  # Finding repeats by hashing, against clearing one number for each row.


class Exchange:
    """Both forms are sent on every step, one of them with a single row of zeros, because the
    choice depends on the batch and a collective cannot stand in a branch."""

    def __init__(self, shape: tf.TensorShape) -> None:
        self._rows, self._row_size = shape[0], shape[1:].num_elements()
        self._sum_rows = _xla.Compiled(sum_rows)
        self._scattered_leaders = _xla.Compiled(self._leaders_by_scatter)

    def __call__(self, gradient: tf.IndexedSlices) -> tf.IndexedSlices:
        replica = tf.distribute.get_replica_context()
        indices, values = tf.cast(gradient.indices, tf.int32), gradient.values
        count = tf.size(indices)
        leaders = tf.cond(
            count < self._rows // _HASHING_COST,
            lambda: _leaders_by_hashing(indices),
            lambda: self._scattered_leaders(indices),
        )
        distinct = tf.where(leaders == tf.range(count))[:, 0]
        totals = replica.all_reduce("SUM", tf.cast([count, tf.size(distinct)], tf.int64))

        # A ring passes a dense table round twice, and each replica's rows and their numbers once.
        is_dense = totals[1] * (self._row_size + 1) > 2 * self._rows * self._row_size
        nothing = tf.zeros([1, *values.shape[1:]], values.dtype)
        table, indices, values = tf.cond(
            is_dense,
            lambda: (self._sum_rows(values, indices, self._rows), tf.zeros([1], tf.int32), nothing),
            lambda: (
                nothing,
                tf.gather(indices, distinct),
                tf.gather(self._sum_rows(values, leaders, count), distinct),
            ),
        )
        table = replica.all_reduce("SUM", table)
        indices = tf.concat([tf.range(tf.shape(table)[0]), replica.all_gather(indices, 0)], 0)
        values = tf.concat([table, replica.all_gather(values, 0)], 0)

        # The update is compiled for each length, so pad to one that only the batch size decides.
        length = tf.cast(totals[0], tf.int32) + 1 + replica.num_replicas_in_sync
        padding = [[0, tf.where(is_dense, 0, length - tf.size(indices))]]
        return tf.IndexedSlices(
            tf.pad(values, padding + [[0, 0]] * (len(values.shape) - 1)),
            tf.pad(indices, padding),
            gradient.dense_shape,
        )

    def _leaders_by_scatter(self, indices: tf.Tensor) -> tf.Tensor:
        """For each index, one position that all of its repeats agree on."""
        positions = tf.range(tf.size(indices))
        return tf.gather(tf.math.unsorted_segment_max(positions, indices, self._rows), indices)


def _leaders_by_hashing(indices: tf.Tensor) -> tf.Tensor:
    distinct, groups = tf.unique(indices)
    last = tf.math.unsorted_segment_max(tf.range(tf.size(indices)), groups, tf.size(distinct))
    return tf.gather(last, groups)
