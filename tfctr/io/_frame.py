"""Tables in memory."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tfctr.io import _nested
from tfctr.io._source import BLOCK_ROWS, MAX_COLUMNS, DataError, TableSource

_RECORDS = 4096


class Frame(TableSource):
    """Named columns that can be sliced: those of pandas, Polars or Arrow, arrays and lists.

    Columns go to Arrow a block at a time, so the table is never copied whole.
    """

    def __init__(self, columns: list[tuple[str, Any]]) -> None:
        columns = [leaf for name, cells in columns for leaf in _leaves(str(name), cells)]
        self._names = [name for name, _ in columns]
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


def is_row(source: Any) -> bool:
    """Whether this is a dict of one row's values, and not of columns."""
    return isinstance(source, Mapping) and any(map(_holds_one_value, source.values()))


def of_rows(rows: Sequence[Mapping[str, Any]]) -> Frame:
    return Frame(_columns(rows))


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


def from_records(
    records: Iterator[Mapping[str, Any]], names: list[str], maps: Sequence[str] = ()
) -> Iterator[pa.Table]:
    """Turns dicts into tables of the given columns. An absent key is a missing value."""
    while some := list(itertools.islice(records, _RECORDS)):
        columns = ((name, [_nested.cell(record, name) for record in some]) for name in names)
        yield pa.table([(_maps if name in maps else to_arrow)(x) for name, x in columns], names)


def _maps(cells: list[Any]) -> pa.MapArray:
    maps = [cell if isinstance(cell, dict) else {} for cell in cells]
    keys = pa.array([key for entries in maps for key in entries], pa.string())
    values = to_arrow([value for entries in maps for value in entries.values()])
    values = values.cast(pa.float64()) if values.type == pa.null() else values
    return pa.MapArray.from_arrays(np.cumsum([0, *map(len, maps)], dtype=np.int32), keys, values)


def _holds_one_value(x: Any) -> bool:
    if isinstance(x, Mapping):  # But not a column of `to_dict()`, whose keys are row numbers.
        return all(isinstance(key, str) for key in x)
    return isinstance(x, str | bytes) or not np.iterable(x)


def _leaves(name: str, cells: Any) -> list[tuple[str, Any]]:
    """A column itself or, if it holds structs or dicts, the columns of their fields."""
    if isinstance(cells, Mapping):
        return [(name, list(cells.values()))]
    if isinstance(cells, list | tuple) or str(getattr(cells, "dtype", "")) == "object":
        first = next((x for x in cells if not _nested.is_nothing(x)), None)
        return _columns([{name: x} for x in cells]) if _nested.is_record(first) else [(name, cells)]
    if "struct" in str(getattr(cells, "type", None) or getattr(cells, "dtype", "")).lower():
        return list(_nested.leaves(name, pa.table([to_arrow(cells)], [name])[0].combine_chunks()))
    return [(name, cells)]


def _columns(rows: Sequence[Mapping[str, Any]]) -> list[tuple[str, Any]]:
    if len(names := _nested.names_in(rows)) > MAX_COLUMNS:
        raise DataError(f"The dicts have {len(names):,} keys; the limit is {MAX_COLUMNS:,}.")
    return [(name, [_nested.cell(row, name) for row in rows]) for name in names]


def _spell(cell: object) -> str | list[object] | None:
    if isinstance(cell, list | tuple | np.ndarray):
        return [_spell(item) for item in cell]
    if isinstance(cell, str):
        return cell
    return None if str(cell) in ("None", "nan", "<NA>", "NaT") else str(cell)
