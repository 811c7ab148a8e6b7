"""A `tf.data.Dataset` of raw rows."""

import tempfile
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfctr.io._frame import to_arrow
from tfctr.io._source import DataError, Source, TableSource

_ROWS = 4096


class Tensors(TableSource):
    """Dicts of raw tensors, batched or not, or pairs of such a dict and a label."""

    def __init__(self, dataset: tf.data.Dataset, label: str) -> None:
        if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
            raise DataError("The dataset never ends. Leave out repeat(), or pass num_epochs=1.")
        self._label = None
        match dataset.element_spec:
            case (Mapping(), tf.TensorSpec()):
                dataset, self._label = dataset.map(lambda x, y: {**x, label: y}), label
            case Mapping():
                pass
            case other:
                raise DataError(f"A dataset must hold dicts of columns. Received: {other}")
        if any(name.startswith("same_spec_") for name in _names(dataset)):
            raise DataError("This dataset is encoded already. Pass the raw rows.")
        unbatched = any(column.shape.rank == 0 for column in dataset.element_spec.values())
        self._dataset = dataset.ragged_batch(_ROWS) if unbatched else dataset

    @property
    def name(self) -> str:
        return "The dataset"

    @property
    def column_names(self) -> list[str]:
        return _names(self._dataset)

    def with_label(self, label: str) -> Source:
        if self._label is None or self.has(label):
            return self
        return _Renamed(self, [label if n == self._label else n for n in self.column_names])

    def repeatable(self) -> Source:
        return _Copy(self)

    def _tables(self, positions: list[int]) -> Iterator[pa.Table]:
        keys = list(self._dataset.element_spec)
        for batch in self._dataset:
            yield pa.table([_column(batch[keys[i]]) for i in positions], list(map(str, positions)))


class _Copy(Tensors):
    """One pass over a dataset, which may shuffle itself, kept in a nameless temporary file."""

    def __init__(self, source: Tensors) -> None:
        self._dataset, self._label = source._dataset, source._label
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        for block in source.read(self.column_names):
            with pa.ipc.new_stream(self._file, block.table.schema) as writer:
                writer.write(block.table)
        self._size = self._file.tell()

    def repeatable(self) -> Source:
        return self

    def _tables(self, positions: list[int]) -> Iterator[pa.Table]:
        offset = 0
        while offset < self._size:
            self._file.seek(offset)
            table = pa.ipc.open_stream(self._file).read_all()
            offset = self._file.tell()
            yield table.select(positions)


class _Renamed(TableSource):
    def __init__(self, source: Tensors, names: list[str]) -> None:
        self._source, self._names = source, names

    @property
    def name(self) -> str:
        return self._source.name

    @property
    def column_names(self) -> list[str]:
        return self._names

    def _tables(self, positions: list[int]) -> Iterator[pa.Table]:
        return self._source._tables(positions)


def _names(dataset: tf.data.Dataset) -> list[str]:
    """The readers of TensorFlow I/O name their columns in bytes."""
    return [tf.compat.as_str_any(key) for key in dataset.element_spec]


def _column(cells: Any) -> pa.Array:
    if isinstance(cells, tf.SparseTensor):
        cells = tf.RaggedTensor.from_sparse(cells)
    if isinstance(cells, tf.RaggedTensor):
        return pa.ListArray.from_arrays(cells.row_splits.numpy(), _column(cells.values))
    if cells.shape.rank == 2 and cells.shape[1] != 1:
        return pa.FixedSizeListArray.from_arrays(_column(tf.reshape(cells, [-1])), cells.shape[1])
    return to_arrow(np.asarray(cells))
