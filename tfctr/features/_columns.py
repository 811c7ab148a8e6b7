"""Reads the columns that features name from a source."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfctr.features import _lists
from tfctr.features._kinds import MAX_SLOTS, Feature, MultiValued, Numeric, Timestamp, Vector
from tfctr.io import _cells, _text, _times
from tfctr.io._source import Block


def read_raw(block: Block, feature: Feature) -> pa.StringArray | np.ndarray:
    """Reads and checks a column as an export takes it."""
    if isinstance(feature, Numeric | Vector):
        return read_floats(block, feature)
    if isinstance(feature, Timestamp):
        _times.read(block, feature.name, feature.format)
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
            lists = _lists.split(_text.to_tensor(text.filter(too_long)), feature)
            too_long[too_long.nonzero()] = lists.row_lengths().numpy() > feature.max_length
        block.reject(
            feature.name,
            too_long,
            f"which has over {feature.max_length:,} items. Declare this tfctr.MultiValued with a "
            f"larger `max_length`, up to {MAX_SLOTS:,}, or with `truncate=True` to drop the rest.",
        )
    return text


def read_floats(block: Block, feature: Feature) -> np.ndarray:
    """Reads a number or a vector for each row as float32, which is what a request carries."""
    if isinstance(feature, Vector):
        numbers = _cells.read_vectors(block, feature.name, feature.size)
    else:
        advice = f"If the column holds categories, declare tfctr.Categorical({feature.name!r})."
        numbers = _cells.read_numbers(block, feature.name, advice)
    with np.errstate(over="ignore"):
        return numbers.astype(np.float32)
