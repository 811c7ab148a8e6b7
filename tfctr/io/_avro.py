"""Avro files."""

import io
from collections.abc import Iterator

import pyarrow as pa

from tfctr._utils import _optional
from tfctr.io._file_source import FileSource
from tfctr.io._files import Paths, find_files
from tfctr.io._frame import from_records
from tfctr.io._source import Chain


class Avro(Chain):
    """Avro files of records. A bare path that ends in `.avro` is read as `Avro(path)`.

    It needs `fastavro`, which `tfctr[avro]` and `tfctr[io]` install. Every codec of the Avro
    specification is read.

    Args:
        path: A path, a glob, a folder, a URI or a list of them.
    """

    def __init__(self, path: Paths) -> None:
        reader = _optional.require("fastavro", "avro").reader
        super().__init__([_AvroFile(file, reader) for file in find_files(path)])


class _AvroFile(FileSource):
    def _stored_names(self) -> list[str]:
        with self._file.open() as stream:
            return [field["name"] for field in self._options(stream).writer_schema["fields"]]

    def _stored_tables(self, positions: list[int]) -> Iterator[pa.Table]:
        with self._file.open() as stream:
            records = self._options(io.BufferedReader(stream))
            yield from from_records(records, [self.column_names[i] for i in positions])
