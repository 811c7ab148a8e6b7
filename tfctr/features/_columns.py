"""Reads the columns that features name from a source."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfctr.features import _text, _times
from tfctr.features._kinds import MAX_SLOTS, Feature, MultiValued, Numeric, Timestamp, Vector
from tfctr.io import Source, _cells
from tfctr.io._source import Block, NoRows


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


def read_raw(block: Block, feature: Feature) -> pa.StringArray | np.ndarray:
    """Reads and checks a column as an export takes it."""
    if isinstance(feature, Numeric | Vector):
        return read_floats(block, feature)
    if isinstance(feature, Timestamp):
        read_times(block, feature)
    return read_text(block, feature)


def read_text(block: Block, feature: Feature) -> pa.StringArray:
    if not isinstance(feature, MultiValued):
        return _cells.read_text(block, feature.name)
    text = _cells.read_text(block, feature.name, feature.separator)
    if feature.weighted:
        lists = pc.split_pattern(text, feature.separator)
        fine = pc.match_substring_regex(lists.flatten(), rf"^[^:]*$|:{_cells.NUMBER}\s*$")
        rows = np.asarray(pc.list_parent_indices(lists))[~np.asarray(fine)]
        block.reject(feature.name, np.isin(np.arange(len(block)), rows), "with a bad weight.")
    if not feature.truncate:
        # Only lists with this many separators need splitting, to see if the extra items are blank.
        too_long = np.asarray(pc.count_substring(text, feature.separator)) >= feature.max_length
        if too_long.any():
            lists = _text.split(_text.to_tensor(text.filter(too_long)), feature)
            too_long[too_long.nonzero()] = lists.row_lengths().numpy() > feature.max_length
        block.reject(
            feature.name,
            too_long,
            f"which has over {feature.max_length:,} items. Declare this tfctr.MultiValued with a "
            f"larger `max_length`, up to {MAX_SLOTS:,}, or with `truncate=True` to drop the rest.",
        )
    return text


def read_times(block: Block, feature: Timestamp) -> np.ndarray:
    cells = read_text(block, feature).dictionary_encode()
    times = _times.parse(_text.to_tensor(cells.dictionary), feature.format).numpy()[cells.indices]
    block.reject(
        feature.name,
        times == _times.UNREADABLE,
        "which is no date, or an ambiguous one. Write it as 2024-05-31, or declare its order, as "
        f"in tfctr.Timestamp({feature.name!r}, format='%d/%m/%Y').",
    )
    return times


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
