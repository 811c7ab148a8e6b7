"""Finds and sums the repeated rows of a sparse gradient, in shapes that XLA can compile."""

from typing import NamedTuple

import tensorflow as tf

_SLOTS_PER_LOOKUP = 16  # Of the hash table that finds repeats. Two or three rounds then settle all.


class Groups(NamedTuple):
    """Lookups, grouped by their row.

    Attributes:
        count: How many distinct rows there are.
        rows: Those rows, padded with zeros to the number of lookups.
        members: For each lookup, the position of its row among them.
    """

    count: tf.Tensor
    rows: tf.Tensor
    members: tf.Tensor

    def sums(self, values: tf.Tensor) -> tf.Tensor:
        """Sums the lookups' values for each of `rows`."""
        return sum_rows(values, self.members, tf.size(self.rows))


def group(indices: tf.Tensor, num_rows: int | tf.Tensor) -> Groups:
    indices = tf.cast(indices, tf.int32)
    leaders = _leaders(indices, num_rows)
    leads = tf.cast(leaders == tf.range(tf.size(indices)), tf.int32)
    members = tf.gather(tf.cumsum(leads, exclusive=True), leaders)
    rows = tf.tensor_scatter_nd_update(tf.zeros_like(indices), members[:, None], indices)
    return Groups(tf.reduce_sum(leads), rows, members)


def sum_rows(values: tf.Tensor, indices: tf.Tensor, num_rows: int | tf.Tensor) -> tf.Tensor:
    if len(values.shape) != 2:
        return tf.math.unsorted_segment_sum(values, indices, num_rows)
    # XLA adds a row in one instruction if its width is a power of two: three times as fast.
    # It fills the row up faster with any columns than with zeros.
    width = values.shape[1]
    padded = tf.concat([values, values[:, : (1 << (width - 1).bit_length()) - width]], axis=1)
    return tf.math.unsorted_segment_sum(padded, indices, num_rows)[:, :width]


def _leaders(indices: tf.Tensor, num_rows: int | tf.Tensor) -> tf.Tensor:
    """For each index, the position of its last repeat. Sorting or `tf.unique` is far slower.

    Each index claims a slot of a hash table. Those that lose it to another row try again.
    """
    positions = tf.range(tf.size(indices))
    size = _SLOTS_PER_LOOKUP * (1 + tf.minimum(tf.size(indices), num_rows // _SLOTS_PER_LOOKUP))
    slots = indices % size

    def claim(leaders: tf.Tensor) -> list[tf.Tensor]:
        waiting = leaders < 0
        claims = tf.math.unsorted_segment_max(tf.where(waiting, positions, 0), slots, size)
        winners = tf.gather(claims, slots)
        return [tf.where(waiting & (tf.gather(indices, winners) == indices), winners, leaders)]

    nobody = tf.zeros_like(positions) - 1
    return tf.while_loop(lambda leaders: tf.reduce_any(leaders < 0), claim, [nobody])[0]
