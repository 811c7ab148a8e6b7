"""What the readers of all file formats share."""

import abc
import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from tfctr.io._files import File
from tfctr.io._source import Block, DataError, Stamp, TableSource


class FileSource(TableSource):
    """One file: the columns that it stores, and then those of its partition."""

    def __init__(self, file: File, options: Any = None) -> None:
        self._file = file
        self._options = options

    @abc.abstractmethod
    def _stored_names(self) -> list[str]:
        """The names of the columns in the file itself."""

    @abc.abstractmethod
    def _stored_tables(self, positions: list[int]) -> Iterator[pa.Table]:
        """Yields the stored columns at `positions`, of which there is at least one."""

    @property
    def name(self) -> str:
        return self._file.name

    @functools.cached_property
    def column_names(self) -> list[str]:
        return self._header + [key for key in self._file.partition if key not in self._header]

    @functools.cached_property
    def _header(self) -> list[str]:
        with self._explained():
            return self._stored_names()

    def stamp(self) -> Stamp | None:
        info = self._file.info()
        return Stamp(info.size, info.mtime_ns) if info.is_file else None

    def _blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        # A new reader has cached nothing, so it sees the file as it is now.
        return TableSource._blocks(type(self)(self._file, self._options), columns)

    def _tables(self, positions: list[int]) -> Iterator[pa.Table]:
        with self._explained():
            stored = [i for i in positions if i < len(self._header)] or [0]
            for table in self._stored_tables(stored):
                columns = dict(zip(stored, table.columns, strict=True))
                for i in set(positions) - set(stored):
                    columns[i] = pa.repeat(self._file.partition[self.column_names[i]], len(table))
                yield pa.table([columns[i] for i in positions], names=list(map(str, positions)))

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except DataError:
            raise
        except Exception as error:  # Each format's library has its own ways of failing.
            raise DataError(self._explanation(error)) from None

    def _explanation(self, error: Exception) -> str:
        return f"{self.name} cannot be read: {error}"
