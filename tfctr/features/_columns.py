"""Reads the columns that features name from a source."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfctr.features._kinds import Feature, MultiValued, Vector
from tfctr.io import DataError, Source, _cells
from tfctr.io._source import Block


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
        raise DataError(f"{source.name} has only blank rows.")


def read_text(block: Block, feature: Feature) -> pa.StringArray:
    separator = feature.separator if isinstance(feature, MultiValued) else None
    return _cells.read_text(block, feature.name, separator)


def read_floats(block: Block, feature: Feature) -> np.ndarray:
    """Reads a number or a vector for each row as float32, which is what a request carries."""
    if isinstance(feature, Vector):
        numbers = _cells.read_vectors(block, feature.name, feature.size)
    else:
        advice = f"If the column holds categories, declare tfctr.Categorical({feature.name!r})."
        numbers = _cells.read_numbers(block, feature.name, advice)
    with np.errstate(over="ignore"):
        return numbers.astype(np.float32)


def _is_blank(cells: pa.ChunkedArray) -> np.ndarray:
    if cells.type != pa.string():
        return np.zeros(len(cells), bool)
    return np.asarray(pc.equal(pc.utf8_trim_whitespace(cells), "").fill_null(False))
