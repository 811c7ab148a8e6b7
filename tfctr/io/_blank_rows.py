"""Tells the blank rows of spreadsheets from data."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfctr.io._source import Block, NoRows, Source


def read_rows(source: Source, columns: Sequence[str], label: str | None) -> Iterator[Block]:
    """Reads columns, and the label if it is there, without the blank rows of spreadsheets.

    A blank row has nothing but delimiters. Where there is no label column, it cannot be told from a
    row whose values are all missing, so it stays.
    """
    if label is None or not source.has(label):
        yield from source.read(columns)
        return
    empty = True
    for block in source.read([label, *columns]):
        if _is_blank(block.table[label]).any():
            block = block.filter(~np.all([_is_blank(c) for c in block.table.columns], axis=0))
        if len(block):
            empty = False
            yield block
    if empty:
        raise NoRows(f"{source.name} has only blank rows.")


def _is_blank(cells: pa.ChunkedArray) -> np.ndarray:
    if cells.type != pa.string():
        return np.zeros(len(cells), bool)
    return np.asarray(pc.equal(pc.utf8_trim_whitespace(cells), "").fill_null(False))
