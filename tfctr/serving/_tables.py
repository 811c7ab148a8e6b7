"""How an export stores and reads the tables."""

from typing import Any, Literal

import keras
import numpy as np
import tensorflow as tf

from tfctr.layers._spec_layer import all_layers
from tfctr.layers._table import Table

TableType = Literal["float32", "float16", "int8"]

_GROUP = 16  # Rows that share a scale. Neighbours in a vocabulary are about as frequent and large.


class Tables:
    """A model's tables, as an export holds them."""

    def __init__(self, model: keras.Model, dtype: TableType) -> None:
        tables = [layer.table for layer in all_layers(model) if isinstance(layer, Table)]
        self._stored = [(table, StoredTable(table.value, dtype)) for table in tables]

    def in_place(self) -> keras.StatelessScope:
        """A scope in which this thread reads them in place of the model's, which stay untouched."""
        scope = keras.StatelessScope()
        for pair in self._stored:
            scope.add_update(pair)
        return scope


class StoredTable(tf.Variable):
    """A read-only variable: as it was, in half precision, or in 8 bits with scales."""

    def __init__(self, table: tf.Variable, dtype: TableType) -> None:
        self._table, self._rows, self._scales = table, table, None
        if dtype == "float32":
            return
        numbers = table.numpy()
        if dtype == "int8":
            largest = np.maximum(numbers.max(axis=1), -numbers.min(axis=1))
            scales = np.maximum.reduceat(largest, np.arange(0, len(numbers), _GROUP)) / 127
            self._scales = tf.Variable(scales, trainable=False)
            numbers = numbers / np.maximum(scales, 1e-30).repeat(_GROUP)[: len(numbers), None]
            numbers.round(out=numbers)
        with np.errstate(over="ignore"):  # The export refuses what has become infinite.
            self._rows = tf.Variable(numbers.astype(dtype), trainable=False, name="table")

    dtype = property(lambda self: self._table.dtype)
    shape = property(lambda self: self._table.shape)

    def sparse_read(self, indices: Any, name: str | None = None) -> tf.Tensor:
        """What `tf.gather` calls."""
        ids = tf.convert_to_tensor(indices)
        # Beyond the cache, `gather_nd` is faster than `gather`. But a GPU lacks it for int8, and
        # it counts a table's numbers in the type of the indices.
        if self._scales is None and self.shape.num_elements() < 2**31:
            return tf.cast(tf.gather_nd(self._rows.value(), tf.expand_dims(ids, -1)), self.dtype)
        rows = tf.cast(tf.gather(self._rows, ids), self.dtype)
        if self._scales is None:
            return rows
        return rows * tf.gather(self._scales, tf.cast(ids, tf.int64) // _GROUP)[..., None]

    def value(self) -> tf.Tensor:
        return self.sparse_read(tf.range(self.shape[0]))

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> tf.Tensor:
        return self.value()
