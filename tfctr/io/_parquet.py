"""Parquet files."""

import functools
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from tfctr.io._files import Paths, find_files
from tfctr.io._source import BLOCK_ROWS, Chain, DataError, TableSource


class Parquet(Chain):
    """Parquet files. A bare path that ends in `.parquet` or `.pq` is read as `Parquet(path)`.

    Args:
        path: A path, a glob or a list of them.
    """

    def __init__(self, path: Paths) -> None:
        super().__init__([_ParquetFile(file) for file in find_files(path)])


class _ParquetFile(TableSource):
    def __init__(self, path: str) -> None:
        self._path = path

    @property
    def name(self) -> str:
        return self._path

    @functools.cached_property
    def column_names(self) -> list[str]:
        try:
            return pq.read_schema(self._path).names
        except pa.ArrowInvalid as error:
            raise DataError(f"{self._path} cannot be read: {error}") from None

    def _tables(self, positions: list[int]) -> Iterator[pa.Table]:
        names = [self.column_names[i] for i in positions]
        with pq.ParquetFile(self._path) as file:
            for batch in file.iter_batches(BLOCK_ROWS, columns=names):
                yield pa.Table.from_batches([batch]).select(names)
