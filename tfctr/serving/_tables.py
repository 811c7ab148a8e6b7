"""How an export stores and reads the tables."""

from typing import Literal

import numpy as np
import tensorflow as tf

TableType = Literal["float32", "float16", "int8"]

_GROUP = 16  # Rows that share a scale. Neighbours in a vocabulary are about as frequent and large.


class Reader:
    """A table as it is, in half precision, or in 8 bits with one scale for each few rows."""

    def __init__(self, table: tf.Variable, dtype: TableType) -> None:
        self._rows, self._scales = table, None
        if dtype == "float32":
            return
        numbers = table.numpy()
        if dtype == "int8":
            largest = np.maximum(numbers.max(axis=1), -numbers.min(axis=1))
            scales = np.maximum.reduceat(largest, np.arange(0, len(numbers), _GROUP)) / 127
            self._scales = tf.Variable(scales, trainable=False)
            numbers = numbers / np.maximum(scales, 1e-30).repeat(_GROUP)[: len(numbers), None]
            numbers.round(out=numbers)
        self._rows = tf.Variable(numbers.astype(dtype), trainable=False)

    def __call__(self, ids: tf.Tensor) -> tf.Tensor:
        if self._scales is None:
            # Beyond the cache, `gather_nd` is faster than `gather`. A GPU lacks it for int8.
            return tf.cast(tf.gather_nd(self._rows.value(), ids[..., None]), tf.float32)
        rows = tf.cast(tf.gather(self._rows, ids), tf.float32)
        return rows * tf.gather(self._scales, ids // _GROUP)[..., None]
