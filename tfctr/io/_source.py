"""What every source is: named columns, read a block of rows at a time."""

import abc
import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from tfctr.io import _progress

BLOCK_ROWS = 32_768
MAX_COLUMNS = 10_000
_BLOCK_BYTES = 16 << 20


class DataError(ValueError):
    """The data cannot be read as asked. The message names the file, and the column and value."""


class NoRows(DataError):
    """A source is empty."""


class Stamp(NamedTuple):
    """Changes when a file does."""

    size: int
    modified: int


@dataclasses.dataclass(frozen=True)
class Block:
    """Some rows of a source, which remember where they came from.

    Attributes:
        table: The cells, in whatever Arrow types the source has.
        origin: The file or table, for messages.
        rows: The number of each row in its origin, from 1, not counting a header.
    """

    table: pa.Table
    origin: str
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def filter(self, keep: np.ndarray) -> Self:
        return dataclasses.replace(self, table=self.table.filter(keep), rows=self.rows[keep])

    def describe(self, column: str, index: int) -> str:
        """Names a cell and shows what it holds."""
        value = self.table[column][int(index)].as_py()
        content = "is empty" if value in (None, "") else f"holds {value!r:.80}"
        return f"{self.origin}, row {self.rows[index]}: column {column!r} {content}"

    def reject(self, column: str, bad: np.ndarray | pa.Array, problem: str) -> None:
        """Raises a `DataError` for the first row that `bad` marks, if there is one."""
        if (bad := np.asarray(bad)).any():
            raise DataError(f"{self.describe(column, int(bad.argmax()))}, {problem}")


class Source(abc.ABC):
    """Rows that can be read any number of times, in bounded memory."""

    @property
    @abc.abstractmethod
    def name(self) -> str:
        """What messages call this source."""

    @property
    @abc.abstractmethod
    def column_names(self) -> list[str]:
        """The names of the columns, as the source spells them."""

    @abc.abstractmethod
    def _blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        """Yields the given columns, under the given spellings. Blocks may be empty."""

    @property
    def parts(self) -> list["Source"]:
        """The files or tables that it is made of, each of which can be read on its own."""
        return [self]

    def repeatable(self) -> "Source":
        """Itself, or a copy if its rows may come in another order each time."""
        return self

    def with_label(self, label: str) -> "Source":
        """Itself or, if it holds labels that have no name, a view that names them."""
        return self

    def stamp(self) -> Stamp | None:
        """The size and date of a part that is a file, if that still exists."""
        return None

    def read(self, columns: Sequence[str]) -> Iterator[Block]:
        """Yields the given columns in blocks. A source without rows is a `DataError`."""
        if len(columns) > MAX_COLUMNS:
            raise DataError(f"{self.name}: {len(columns):,} columns; the limit is {MAX_COLUMNS:,}.")
        empty = True
        blocks = filter(len, self._blocks(list(dict.fromkeys(columns))))
        for block in _progress.shown(blocks, self.name):
            empty = False
            yield block
        if empty:
            raise NoRows(f"{self.name} has no rows.")

    def has(self, column: str) -> bool:
        """Whether there is such a column, in any letter case."""
        return bool(self._matches(column))

    def position(self, column: str) -> int:
        """Finds a column by its exact name or, failing that, in another letter case."""
        matches = self._matches(column)
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise DataError(f"{self.name} has {len(matches)} columns named {column!r}.")
        shown = ", ".join(f"{name!r:.40}" for name in self.column_names[:50])
        raise DataError(
            f"{self.name} has no column {column!r}. Its columns are {shown}"
            f"{', ...' if len(self.column_names) > 50 else '.'}{self._missing_column_hint()}"
        )

    def _missing_column_hint(self) -> str:
        return ""

    def _matches(self, column: str) -> list[int]:
        same = self._positions.get(column.strip().casefold(), [])
        return [i for i in same if self.column_names[i] == column] or same

    @functools.cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for i, name in enumerate(self.column_names):
            positions.setdefault(name.strip().casefold(), []).append(i)
        return positions

    def __repr__(self) -> str:
        return f"<tfctr source: {self.name}>"


class TableSource(Source):
    """One file or table. Subclasses supply the cells; this class names and numbers them."""

    @abc.abstractmethod
    def _tables(self, positions: list[int]) -> Iterator[pa.Table]:
        """Yields the columns at `positions`, in that order."""

    def _blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        first = 1
        for table in _joined(self._tables([self.position(column) for column in columns])):
            rows = np.arange(first, first + len(table))
            yield Block(table.rename_columns(list(columns)), self.name, rows)
            first += len(table)


def _joined(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Joins small tables, because much of the work on a block does not depend on its size."""
    pending: list[pa.Table] = []
    rows = size = 0
    for table in tables:
        if pending and table.schema != pending[0].schema:
            yield pa.concat_tables(pending)
            pending, rows, size = [], 0, 0
        pending.append(table)
        rows, size = rows + len(table), size + table.get_total_buffer_size()
        if rows >= BLOCK_ROWS or size >= _BLOCK_BYTES:
            yield pa.concat_tables(pending)
            pending, rows, size = [], 0, 0
    if pending:
        yield pa.concat_tables(pending)


class Chain(Source):
    """Several sources, one after another. Each may order its columns in its own way."""

    def __init__(self, parts: Sequence[Source]) -> None:
        if not parts:
            raise DataError("The list of sources is empty.")
        self._parts = [part for source in parts for part in source.parts]

    @property
    def parts(self) -> list[Source]:
        return self._parts

    @property
    def name(self) -> str:
        others = len(self._parts) - 1
        return self._parts[0].name + (f" (and {others} more)" if others else "")

    @property
    def column_names(self) -> list[str]:
        return self._parts[0].column_names

    def with_label(self, label: str) -> Source:
        parts = [part.with_label(label) for part in self._parts]
        return self if parts == self._parts else Chain(parts)

    def _missing_column_hint(self) -> str:
        return self._parts[0]._missing_column_hint()

    def _blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        for part in self._parts:
            yield from part._blocks(columns)
