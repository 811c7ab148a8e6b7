"""Facts about whole rows, which every source gives as columns when they are asked for by name.

They are the same whichever other columns are read, and however the rows are cut into blocks.
"""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

KEY, BLANK = NAMES = "\0key", "\0blank"

_KEY_COLUMNS = 8
_KEY_ITEMS = 4
_CONTEXT_ROWS = 32
_WINDOW_ROWS = 4096
_POWERS = np.cumprod(np.full(_CONTEXT_ROWS, 0x9E3779B97F4A7C15, np.uint64))

Cells = Mapping[int, pa.ChunkedArray]


class Fact(Protocol):
    """Serves one pass over one file or table, and reads its columns at `positions`."""

    positions: Sequence[int]

    def __call__(self, cells: Cells, rows: int) -> pa.Array: ...


class Blanks:
    """Marks the rows that hold nothing but delimiters and spaces."""

    def __init__(self, names: list[str]) -> None:
        self.positions: Sequence[int] = range(len(names))

    def __call__(self, cells: Cells, rows: int) -> pa.Array:
        blank = np.full(rows, bool(self.positions))
        for position in self.positions:
            blank &= pc.binary_length(pc.utf8_trim_whitespace(cells[position])).to_numpy() == 0
            if not blank.any():
                break
        return pa.array(blank)


class Keys:
    """Gives each row a number that depends neither on its file's name nor on any later row.

    It is a hash of the row and the 31 before it. With the row alone, equal rows would share a key;
    with its position, a log that drops its oldest day would change them all. The position counts
    only where a run of rows repeats. A few columns tell runs apart, so the rest are not read.
    """

    def __init__(self, names: list[str]) -> None:
        named = [i for i, name in enumerate(names) if name] or [0]  # Not the index of a frame.
        self.positions: Sequence[int] = named[:_KEY_COLUMNS]
        self._context = np.zeros(_CONTEXT_ROWS - 1, np.uint64)
        self._window = np.zeros(0, np.uint64)
        self._rows = 0

    def __call__(self, cells: Cells, rows: int) -> pa.Array:
        columns = [_as_text(cells[position]) for position in self.positions]
        text = pa.concat_arrays([chunk for column in columns for chunk in column.chunks])
        hashes = (_POWERS[: len(columns)] + 2) @ _hashed(text).reshape(-1, rows)
        hashes = np.concatenate([self._context, hashes])
        self._context = hashes[rows:]
        runs = np.convolve(hashes, _POWERS, "valid")
        windows = np.split(runs, range(_WINDOW_ROWS - len(self._window), rows, _WINDOW_ROWS))
        return pa.array(np.concatenate([*map(self._told_apart, windows)]).view(np.int64))

    def _told_apart(self, runs: np.ndarray) -> np.ndarray:
        """Adds its position to each run that has occurred before in this window of rows."""
        window = np.concatenate([self._window, runs])
        self._rows += len(runs)
        self._window = window[: self._rows % _WINDOW_ROWS]
        if np.diff(np.sort(window)).all():
            return runs
        positions = np.arange(self._rows - len(window), self._rows, dtype=np.uint64)
        positions[np.unique(window, return_index=True)[1]] = 0
        return runs + positions[-len(runs) :]


def _hashed(text: pa.StringArray) -> np.ndarray:
    """Hashes the first and the last eight bytes of each cell, which NumPy can do all at once."""
    offsets = np.frombuffer(text.buffers()[1], np.int32, len(text) + 1).astype(np.intp)
    data = b"".join([bytes(8), text.buffers()[2]])
    before = np.ndarray(len(data) - 7, "<u8", data, strides=[1])  # The eight before each offset.
    lengths = np.minimum(np.diff(offsets), 8)
    foreign = (64 - 8 * lengths).view(np.uint64)
    first, last = before[offsets[:-1] + lengths] >> foreign, before[offsets[1:]] >> foreign
    hashes = first * _POWERS[0] + last * _POWERS[1]
    return hashes ^ hashes >> 32


def _as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cells as a file would spell them. Of a list or a map, the first items are enough."""
    if cells.type == pa.string():
        return cells
    if pa.types.is_map(cells.type):
        cells = pa.chunked_array(pa.ListArray.from_arrays(c.offsets, c.keys) for c in cells.chunks)
    try:
        if not pa.types.is_nested(cells.type):
            return cells.cast(pa.string(), safe=False)
        items = pc.list_slice(cells, 0, _KEY_ITEMS, return_fixed_size_list=False)
        return pc.binary_join(items.cast(pa.list_(pa.string())), ",")
    except pa.ArrowException:  # A column that has no text may well be excluded.
        return pa.chunked_array([pa.nulls(len(cells), pa.string())])
