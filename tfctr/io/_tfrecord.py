"""TFRecord files of `tf.train.Example`."""

import functools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfctr.io._file_source import FileSource
from tfctr.io._files import Paths, find_files
from tfctr.io._source import Chain

_RECORDS = 4096
_TYPES = {"bytes_list": tf.string, "float_list": tf.float32, "int64_list": tf.int64}


class TFRecord(Chain):
    """TFRecord files of `tf.train.Example`, plain or `.gz`.

    A bare path with `.tfrecord` or `.tfrecords` in its name is read as `TFRecord(path)`. The
    columns are the features that any record has. An absent feature is a missing value.

    Args:
        path: A path, a glob, a folder, a URI or a list of them.
    """

    def __init__(self, path: Paths) -> None:
        super().__init__([_TFRecordFile(file) for file in find_files(path)])


class _TFRecordFile(FileSource):
    _format = "tfrecord"

    def _stored_names(self) -> list[str]:
        return sorted(self._columns)

    @functools.cached_property
    def _columns(self) -> dict[str, tuple[tf.DType, int]]:
        """Each feature's type, and the most values that it has."""
        columns: dict[str, tuple[tf.DType, int]] = {}
        for batch in self._batches():
            if _names(batch) <= columns.keys():
                continue
            for record in batch.numpy():
                for name, feature in tf.train.Example.FromString(record).features.feature.items():
                    if kind := feature.WhichOneof("kind"):
                        dtype, length = columns.get(name, (_TYPES[kind], 0))
                        columns[name] = dtype, max(length, len(getattr(feature, kind).value))
        return columns

    def _stored_tables(self, positions: list[int]) -> Iterator[pa.Table]:
        names = [self.column_names[i] for i in positions]
        features = {name: tf.io.RaggedFeature(self._columns[name][0]) for name in names}
        for batch in self._batches():
            parsed = tf.io.parse_example(batch, features)
            yield pa.table([_column(parsed[n], self._columns[n][1] > 1) for n in names], names)

    def _batches(self) -> Iterator[tf.Tensor]:
        compression = "GZIP" if self._file.inner_path().lower().endswith(".gz") else ""
        with self._file.local_path() as path:
            yield from tf.data.TFRecordDataset(path, compression).batch(_RECORDS)


def _names(batch: tf.Tensor) -> set[str]:
    """The features of any record. Messages that are joined end to end parse as their union."""
    return set(tf.train.Example.FromString(b"".join(batch.numpy())).features.feature)


def _column(cells: tf.RaggedTensor, is_list: bool) -> pa.Array:
    starts = cells.row_splits.numpy()
    values = pa.array(cells.values.numpy(), pa.binary() if cells.dtype == tf.string else None)
    lengths = np.diff(starts)
    if is_list or lengths.max() > 1:
        return pa.ListArray.from_arrays(starts, values)
    return values.take(pa.array(starts[:-1], mask=lengths == 0))
