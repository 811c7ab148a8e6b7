"""What the readers of all file formats share."""

import abc
import contextlib
import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from tfctr.io import _signatures
from tfctr.io._files import File
from tfctr.io._source import CHUNK_BYTES, Block, DataError, Stamp, TableSource

_SMALL_BYTES = 16 << 10


class FileSource(TableSource):
    """One file: the columns that it stores, and then those of its partition."""

    _format: str

    def __init__(self, file: File, options: Any = None) -> None:
        self._file = file
        self._options = options
        self._read_at: Stamp | None = None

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
        stored = self.stored_names
        return stored and stored + [key for key in self._file.partition if key not in stored]

    @functools.cached_property
    def stored_names(self) -> list[str]:
        with self._explained():
            self._read_at = self.stamp()
            return [] if self._read_at and not self._read_at.size else self._stored_names()

    def stamp(self) -> Stamp | None:
        info = self._file.info()
        return Stamp(info.size, info.mtime_ns) if info.is_file else None

    def _blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        # A new reader has cached nothing, so it sees the file as it is now.
        changed = self._read_at not in (None, self.stamp())
        reader = type(self)(self._file, self._options) if changed else self
        return TableSource._blocks(reader, columns)

    def _tables(self, positions: list[int]) -> Iterator[pa.Table]:
        with self._explained():
            stored = [i for i in positions if i < len(self.stored_names)] or [0]
            size = self._read_at.size if self._read_at else math.inf
            if size + CHUNK_BYTES * len(self.stored_names) <= _SMALL_BYTES:
                tables: Iterable[pa.Table] = [table.select(stored) for table in _remembered(self)]
            else:
                tables = self._stored_tables(stored)
            if stored == positions:
                yield from tables
                return
            for table in tables:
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
            raise DataError(self._true_cause() or self._explanation(error)) from None

    def _true_cause(self) -> str | None:
        """Says so if the file is in another format than the one that it is read in."""
        with contextlib.suppress(Exception), self._file.open() as stream:
            head = stream.read(_signatures.HEAD_BYTES)
            found = _signatures.of_bytes(head) or _signatures.of_text(head.decode(errors="replace"))
            if found and found.format != self._format:
                return f"{self.name} {found.message}"
        return None

    def _explanation(self, error: Exception) -> str:
        return f"{self.name} cannot be read: {error}"


@functools.lru_cache(maxsize=4096)
def _remembered(file: FileSource) -> list[pa.Table]:
    """All of a small file, which costs far more to open for each pass than to keep."""
    return list(file._stored_tables(list(range(len(file.stored_names)))))
