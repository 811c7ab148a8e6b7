"""What every source is: named columns, read a block of rows at a time."""

import abc
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import pyarrow as pa

BLOCK_ROWS = 32_768


class DataError(ValueError):
    """The data cannot be read as asked. The message names the file, and the column and value."""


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
    """Rows that can be read any number of times, in the same order, in bounded memory."""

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

    def read(self, columns: Sequence[str]) -> Iterator[Block]:
        """Yields the given columns in blocks. A source without rows is a `DataError`."""
        empty = True
        for block in filter(len, self._blocks(list(dict.fromkeys(columns)))):
            empty = False
            yield block
        if empty:
            raise DataError(f"{self.name} has no rows.")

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
        names = list(enumerate(self.column_names))
        return [i for i, name in names if name == column] or [
            i for i, name in names if name.strip().casefold() == column.strip().casefold()
        ]

    def __repr__(self) -> str:
        return f"<tfctr source: {self.name}>"


class TableSource(Source):
    """One file or table. Subclasses supply the cells; this class names and numbers them."""

    @abc.abstractmethod
    def _tables(self, positions: list[int]) -> Iterator[pa.Table]:
        """Yields the columns at `positions`, in that order."""

    def _blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        first = 1
        for table in self._tables([self.position(column) for column in columns]):
            rows = np.arange(first, first + len(table))
            yield Block(table.rename_columns(list(columns)), self.name, rows)
            first += len(table)


class Chain(Source):
    """Several sources, one after another. Each may order its columns in its own way."""

    def __init__(self, parts: Sequence[Source]) -> None:
        if not parts:
            raise DataError("The list of sources is empty.")
        self._parts = list(parts)

    @property
    def name(self) -> str:
        others = len(self._parts) - 1
        return self._parts[0].name + (f" (and {others} more)" if others else "")

    @property
    def column_names(self) -> list[str]:
        return self._parts[0].column_names

    def _missing_column_hint(self) -> str:
        return self._parts[0]._missing_column_hint()

    def _blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        for part in self._parts:
            yield from part._blocks(columns)
