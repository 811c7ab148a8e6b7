"""Smaller copies of the tables, for an export to read in their place."""

from typing import Literal

import numpy as np
import tensorflow as tf

TableType = Literal["float32", "float16", "int8"]

_GROUP = 16  # Rows that share a scale. Neighbours in a vocabulary are about as frequent and large.


class Quantized(tf.Module):
    """A table in half precision, or in 8 bits with one scale for each few rows."""

    def __init__(self, table: np.ndarray, dtype: TableType) -> None:
        super().__init__(name="quantized")
        self._scales = None
        if dtype == "int8":
            largest = np.maximum(table.max(axis=1), -table.min(axis=1))
            scales = np.maximum.reduceat(largest, np.arange(0, len(table), _GROUP)) / 127
            self._scales = tf.Variable(scales, trainable=False)
            table = table / np.maximum(scales, 1e-30).repeat(_GROUP)[: len(table), None]
            table.round(out=table)
        self._rows = tf.Variable(table.astype(dtype), trainable=False)

    def __call__(self, ids: tf.Tensor) -> tf.Tensor:
        rows = tf.cast(tf.gather(self._rows, ids), tf.float32)
        if self._scales is None:
            return rows
        return rows * tf.gather(self._scales, ids // _GROUP)[..., None]
