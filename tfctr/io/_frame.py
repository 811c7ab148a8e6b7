"""Tables in memory."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from tfctr.io._source import BLOCK_ROWS, DataError, TableSource

_RECORDS = 4096


class Frame(TableSource):
    """Named columns that can be sliced: those of pandas, Polars or Arrow, arrays and lists.

    Columns go to Arrow a block at a time, so the table is never copied whole.
    """

    def __init__(self, columns: list[tuple[str, Any]]) -> None:
        self._names = [str(name) for name, _ in columns]
        self._columns = [column for _, column in columns]
        lengths = dict(zip(self._names, map(len, self._columns), strict=True))
        if len(set(lengths.values())) > 1:
            raise DataError(f"The columns differ in length: {lengths}")
        self._length = max(lengths.values(), default=0)

    @property
    def name(self) -> str:
        return "The table"

    @property
    def column_names(self) -> list[str]:
        return self._names

    def _tables(self, positions: list[int]) -> Iterator[pa.Table]:
        for start in range(0, self._length, BLOCK_ROWS):
            columns = [self._slice(i, slice(start, start + BLOCK_ROWS)) for i in positions]
            yield pa.table(columns, names=[self._names[i] for i in positions])

    def _slice(self, position: int, rows: slice) -> pa.Array | pa.ChunkedArray:
        column = self._columns[position]
        return to_arrow(getattr(column, "iloc", column)[rows])


def columns_of(table: Any) -> list[tuple[str, Any]] | None:
    """The names and columns of a table, or None if it is no table."""
    if isinstance(table, Mapping) or hasattr(table, "iloc"):
        return list(table.items())
    if hasattr(table, "column_names"):  # Arrow
        return list(zip(table.column_names, table.columns, strict=True))
    if hasattr(table, "get_columns"):  # Polars
        return [(column.name, column) for column in table.get_columns()]
    return None


def to_arrow(cells: Any) -> pa.Array | pa.ChunkedArray:
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return cells
    if hasattr(cells, "to_arrow"):
        return cells.to_arrow()
    if isinstance(cells, np.ndarray) and cells.ndim > 1:
        cells = cells[:, 0] if cells.shape[1] == 1 else list(cells)
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
        # Mixed types, or integers beyond 64 bits. Text is what a file would hold.
        return pa.array([_spell(cell) for cell in cells], from_pandas=True)


def from_records(records: Iterator[Mapping[str, Any]], names: list[str]) -> Iterator[pa.Table]:
    """Turns dicts into tables of the given columns. An absent key is a missing value."""
    while some := list(itertools.islice(records, _RECORDS)):
        yield pa.table([to_arrow([record.get(name) for record in some]) for name in names], names)


def _spell(cell: object) -> str | list[object] | None:
    if isinstance(cell, list | tuple | np.ndarray):
        return [_spell(item) for item in cell]
    if isinstance(cell, str):
        return cell
    return None if str(cell) in ("None", "nan", "<NA>", "NaT") else str(cell)
