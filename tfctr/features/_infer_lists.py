"""Recognises lists in text, and what joins and pads their items."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfctr.features.kinds._feature import Feature
from tfctr.features.kinds._field import MAX_SLOTS
from tfctr.features.kinds._multi_valued import MultiValued
from tfctr.features.kinds._vector import Vector
from tfctr.io import _cells, _lists, _text

# In the order in which they are tried. The later a mark comes, the more often names hold it.
_MARKS, _SPACE, _INSIDE_NAMES = "\x01\x02\x03\x1f\t\n;^,\uff0c\u3001#~&+", " ", "/:_-"
_PADDINGS = "0", "-1", "<pad>", "<PAD>", "[PAD]", "PAD"
_INTERVAL = r"^(\([^,]*,[^,]*\]|\[[^,]*,[^,]*\))$"
_MIN_SHARE = 0.02
_MAX_LENGTH = 64
_FEW = 32  # So few values get an embedding each, whether or not they are lists.


class _Items(NamedTuple):
    """The items of some cells, without blank ones, and how many each cell has."""

    values: pa.StringArray
    lengths: np.ndarray

    @classmethod
    def of(cls, cells: pa.StringArray, separator: str) -> "_Items":
        lists = pc.split_pattern(cells, separator)
        values = _text.canonical(lists.flatten())
        filled = np.asarray(pc.binary_length(values)) > 0
        lengths = np.bincount(np.asarray(pc.list_parent_indices(lists))[filled], minlength=1)
        return cls(values.filter(filled), lengths[lengths > 0])


def recognise(name: str, text: pa.StringArray) -> Feature | None:
    """The feature for a sample of a column of text, if it holds lists."""
    rows = _cells.filled(_cells.spread_sample(text))
    if not _cells.share(rows, r"[^\pL\pN.]") or not _cells.parse_numbers(rows)[1].any():
        return None
    distinct = text.unique()
    some = _cells.filled(_cells.spread_sample(distinct))
    if _cells.share(some, _INTERVAL):
        return None
    if _share_with(_lists.plain(rows, bar := MultiValued.separator), bar) > _MIN_SHARE:
        return describe(name, distinct, bar)
    for mark in _MARKS + _SPACE + _INSIDE_NAMES:
        if _share_with(some, mark) > _MIN_SHARE:
            items = _Items.of(_lists.plain(some, mark), mark)
            if _are_lists(items, mark, mostly_unique=len(rows.unique()) > 0.9 * len(rows)):
                return describe(name, distinct, mark)
    return None


def describe(name: str, text: pa.StringArray, separator: str) -> Feature:
    """The feature for a sample of a column of lists."""
    cells = _lists.plain(text.unique(), separator)
    longest = np.argsort(pc.count_substring(cells, separator))[-_FEW:]
    some = pa.concat_arrays([_cells.spread_sample(cells), cells.take(longest)])
    items = _Items.of(some, separator)
    length, padding = int(items.lengths.max(initial=1)), None
    if length > 1 and (items.lengths == length).all():
        if separator in _cells.VECTOR_MARKS and length <= MAX_SLOTS and _are_vectors(items.values):
            return Vector(name, length)
        padding = next((x for x in _PADDINGS if _is_padding(x, items.values, length)), None)
    weighted = _cells.share(items.values, f":{_cells.NUMBER}$") == 1
    return MultiValued(
        name,
        max_length=min(length, _MAX_LENGTH),
        separator=separator,
        weighted=weighted and _cells.share(items.values, r":[-+]?\d*\.\d+$") > 0,
        keep="last",
        padding=padding,
    )


def _share_with(cells: pa.StringArray, mark: str) -> float:
    return pc.match_substring(cells, mark).true_count / max(len(cells), 1)


def _are_lists(items: _Items, mark: str, mostly_unique: bool) -> bool:
    """Whether distinct cells are lists, and not names such as `New York` and `Smith, J.`.

    The items of lists change places, and a few of them make up many lists.
    """
    if items.lengths.max(initial=0) < 2:
        return False
    sizes = np.unique(items.lengths)
    if len(sizes) == 1 and mark in _cells.VECTOR_MARKS and _are_vectors(items.values):
        return True
    are_ids = _cells.share(items.values, r"^[\w:.-]*\d[\w:.-]*$") > 0.95
    if are_ids and len(sizes) > 2 and mark not in _INSIDE_NAMES:
        return True
    codes = np.asarray(items.values.dictionary_encode().indices)
    starts = items.lengths.cumsum() - items.lengths
    first, later = codes[starts], np.delete(codes, starts)
    if max(np.isin(first, later).mean(), np.isin(later, first).mean()) <= 0.5:
        return False
    if mark in _MARKS:
        return True
    plenty = len(first) > _FEW and (mostly_unique or len(first) > 2 * (codes.max() + 1))
    if mark == _SPACE:
        return bool((are_ids or plenty) and list(sizes) != [2])
    is_address = len(sizes) < 3 and _cells.share(items.values, "(?i)^[0-9a-f]+$") == 1
    return bool(plenty and sizes.max() > 2 and not is_address)


def _are_vectors(values: pa.StringArray) -> bool:
    """Whether these are measurements, or the flags of a one-hot encoding."""
    x, unreadable = _cells.parse_numbers(values)
    x = x[np.isfinite(x)]
    return not unreadable.any() and bool(np.any(x != np.trunc(x)) or np.isin(x, [0, 1]).all())


def _is_padding(value: str, values: pa.StringArray, length: int) -> bool:
    """Whether lists only end, or only begin, in runs of it. One 0 starts a sorted list too."""
    found = np.asarray(pc.equal(values, value), np.int8).reshape(-1, length)
    steps = np.diff(found)
    return bool((steps.min() == 0 < steps.max()) or (steps.max() == 0 and found[:, 1].any()))
