"""What every source is: named columns, read a block of rows at a time."""

import abc
import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from tfctr.io import _progress, _row_facts

BLOCK_ROWS = 32_768
MAX_COLUMNS = 10_000
MAX_SLOTS_AT_ONCE = 1 << 21  # Rows times slots. Encoding takes about 100 bytes for each.
_BLOCK_BYTES = 16 << 20
CHUNK_BYTES = 512  # What Arrow spends on an array, however short.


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
        origins: The name of each row's file or table, for messages.
        rows: The number of each row in its origin, from 1, not counting a header.
    """

    table: pa.Table
    origins: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, table: pa.Table, origin: str, first: int = 1) -> Self:
        """Consecutive rows of one file or table."""
        origins = np.array([origin], object).repeat(len(table))
        return cls(table, origins, np.arange(first, first + len(table)))

    @property
    def origin(self) -> str:
        """The file or table of the first row."""
        return self.origins[0]

    def __len__(self) -> int:
        return len(self.rows)

    def filter(self, keep: np.ndarray) -> Self:
        return type(self)(self.table.filter(keep), self.origins[keep], self.rows[keep])

    def describe(self, column: str, index: int) -> str:
        """Names a cell and shows what it holds."""
        value = self.table[column][int(index)].as_py()
        content = "is empty" if value in (None, "") else f"holds {value!r:.80}"
        return f"{self.origins[index]}, row {self.rows[index]}: column {column!r} {content}"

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
        """Yields the given columns, under the given spellings, in blocks of any size."""

    @property
    def stored_names(self) -> list[str]:
        """The columns, without those that the names of folders add."""
        return self.column_names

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
        if (count := len(set(columns) - set(_row_facts.NAMES))) > MAX_COLUMNS:
            raise DataError(f"{self.name}: {count:,} columns; the limit is {MAX_COLUMNS:,}.")
        empty = True
        blocks = joined(self._blocks(list(dict.fromkeys(columns))))
        for block in _progress.with_progress(blocks, self.name):
            empty = False
            yield block
        if empty:
            raise NoRows(f"{self.name} has no rows.")

    def read_any(self, columns: Sequence[str]) -> Iterator[Block]:
        """As `read`, for scoring: no rows are no error, unless a file lacks even its header."""
        try:
            yield from self.read(columns)
        except NoRows:
            if not self.column_names and self.parts[0].stamp():
                raise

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
        if not self.column_names:
            raise NoRows(f"{self.name} is empty.")
        shown = ", ".join(f"{name!r:.40}" for name in self.column_names[:50])
        raise DataError(
            f"{self.name} has no column {column!r}. Its columns are {shown}"
            f"{', ...' if len(self.column_names) > 50 else '.'}{self._missing_column_hint()}"
        )

    def _missing_column_hint(self) -> str:
        return ""

    def _matches(self, column: str) -> list[int]:
        same = self._positions.get(folded(column), [])
        exact = [i for i in same if self.column_names[i] == column] if len(same) > 1 else []
        return exact or same

    @functools.cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for i, name in enumerate(self.column_names):
            positions.setdefault(folded(name), []).append(i)
        return positions

    def __repr__(self) -> str:
        return f"<tfctr source: {self.name}>"


class TableSource(Source):
    """One file or table. Subclasses supply the cells; this class names and numbers them."""

    _may_have_blank_rows = False

    @abc.abstractmethod
    def _tables(self, positions: list[int]) -> Iterator[pa.Table]:
        """Yields the columns at `positions`, in that order."""

    def _blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        positions = {name: self.position(name) for name in columns if name not in _row_facts.NAMES}
        facts: dict[str, _row_facts.Fact] = {}
        if _row_facts.KEY in columns:
            facts[_row_facts.KEY] = _row_facts.Keys(self.stored_names)
        if _row_facts.BLANK in columns:
            facts[_row_facts.BLANK] = _row_facts.Blanks(
                self.stored_names if self._may_have_blank_rows else []
            )
        needed = sorted({*positions.values(), *(i for f in facts.values() for i in f.positions)})
        first = 1
        for table in filter(len, self._tables(needed or [0])):
            cells = dict(zip(needed, table.columns, strict=False))
            found = {name: cells[i] for name, i in positions.items()}
            found |= {name: fact(cells, len(table)) for name, fact in facts.items()}
            table = pa.Table.from_arrays([found[name] for name in columns], list(columns))
            yield Block.of(table, self.name, first)
            first += len(table)


def folded(name: str) -> str:
    """What the spellings of one column's name have in common."""
    return name.strip().casefold()


def joined(blocks: Iterable[Block]) -> Iterator[Block]:
    """Joins small blocks, because much of the work on a block does not depend on its size."""
    pending: list[Block] = []
    rows = size = 0
    for block in filter(len, blocks):
        if pending and block.table.schema != pending[0].table.schema:
            yield _concatenated(pending)
            pending, rows, size = [], 0, 0
        pending.append(block)
        rows += len(block)
        size += block.table.get_total_buffer_size() + CHUNK_BYTES * block.table.num_columns
        if rows >= BLOCK_ROWS or size >= _BLOCK_BYTES:
            yield _concatenated(pending)
            pending, rows, size = [], 0, 0
    if pending:
        yield _concatenated(pending)


def pieces(block: Block, slots: int) -> Iterator[Block]:
    """Cuts a block so that rows of so many slots take little memory to encode."""
    size = max(MAX_SLOTS_AT_ONCE // slots, 1)
    for start in range(0, len(block), size):
        rows = slice(start, start + size)
        yield Block(block.table[rows], block.origins[rows], block.rows[rows])


def _concatenated(blocks: list[Block]) -> Block:
    return Block(
        pa.concat_tables(block.table for block in blocks),
        np.concatenate([block.origins for block in blocks]),
        np.concatenate([block.rows for block in blocks]),
    )


class Chain(Source):
    """Several sources, one after another, with the columns that any of them has.

    A column that one of them lacks is missing there. One without columns, such as a file of 0
    bytes, has no rows.

    Args:
        sources: Each may order and spell its columns in its own way.
        whole: The source that these are some parts of, and whose columns they have.
    """

    def __init__(self, sources: Sequence[Source], whole: Source | None = None) -> None:
        if not sources:
            raise DataError("The list of sources is empty.")
        self._sources, self._whole = list(sources), whole

    @functools.cached_property
    def parts(self) -> list[Source]:
        return [part for source in self._sources for part in source.parts]

    @property
    def name(self) -> str:
        others = len(self.parts) - 1
        return self.parts[0].name + (f" (and {others} more)" if others else "")

    @functools.cached_property
    def column_names(self) -> list[str]:
        if self._whole:
            return self._whole.column_names
        names: list[str] = []
        for header in dict.fromkeys(tuple(source.column_names) for source in self._sources):
            known = set(map(folded, names))
            names += [name for name in header if folded(name) not in known]
        return names

    def repeatable(self) -> Source:
        return self._with([source.repeatable() for source in self._sources])

    def with_label(self, label: str) -> Source:
        return self._with([source.with_label(label) for source in self._sources])

    def _with(self, sources: list[Source]) -> Source:
        return self if sources == self._sources else Chain(sources, self._whole)

    def _missing_column_hint(self) -> str:
        return self._sources[0]._missing_column_hint()

    def _blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        named = [name for name in columns if name not in _row_facts.NAMES]
        for name in named:
            self.position(name)
        first_with = functools.cache(self._first_with)
        for source in self._sources:
            if not source.column_names:
                continue
            if not (absent := [name for name in named if not source.has(name)]):
                yield from source._blocks(columns)
                continue
            _refuse_unrelated_files(source, absent[0], first_with(absent[0]))
            present = [name for name in columns if name not in absent] or [_row_facts.BLANK]
            for block in source._blocks(present):
                cells = dict(zip(present, block.table.columns, strict=True))
                gaps = pa.nulls(len(block), pa.string())
                table = pa.table({name: cells.get(name, gaps) for name in columns})
                yield dataclasses.replace(block, table=table)

    def _first_with(self, column: str) -> Source:
        return next(part for part in (self._whole or self).parts if part.has(column))


def _refuse_unrelated_files(source: Source, absent: str, other: Source) -> None:
    """A file with a wrong header, or a README, must not pass for rows of missing values."""
    theirs = set(map(folded, other.stored_names))
    for part in source.parts:
        own = set(map(folded, part.stored_names))
        if own and len(own & theirs) <= max(1, min(len(own), len(theirs)) / 2):
            raise DataError(
                f"{part.name} has no column {absent!r}, and too little else in common with "
                f"{other.name} to be a part of the same log. Leave one out, or mend its header."
            )
