"""Parquet files."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from tfctr.io._file_source import FileSource
from tfctr.io._files import Paths, find_files
from tfctr.io._source import Chain

_ROWS = 8192
_BUFFER_BYTES = 1 << 18  # Without one, Arrow loads whole row groups, which can be the whole file.


class Parquet(Chain):
    """Parquet files. A bare path that ends in `.parquet` or `.pq` is read as `Parquet(path)`.

    Args:
        path: A path, a glob, a folder, a URI or a list of them. Subfolders such as
            `day=2024-05-01` become columns.
    """

    def __init__(self, path: Paths) -> None:
        super().__init__([_ParquetFile(file) for file in find_files(path)])


class _ParquetFile(FileSource):
    def _stored_names(self) -> list[str]:
        return pq.read_schema(self._file.path, filesystem=self._file.system).names

    def _stored_tables(self, positions: list[int]) -> Iterator[pa.Table]:
        names = [self.column_names[i] for i in positions]
        with self._file.system.open_input_file(self._file.path) as stream:
            file = pq.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            for batch in file.iter_batches(_ROWS, columns=names):
                yield pa.Table.from_batches([batch]).select(names)
