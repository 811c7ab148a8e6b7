"""Decides what kind of feature each column is, from a sample of rows."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfctr._utils import _parallel
from tfctr._utils._sketches import Sample
from tfctr.features import _integers
from tfctr.features._fields import Field
from tfctr.features._kinds import (
    MAX_SLOTS,
    Categorical,
    Feature,
    MultiValued,
    Numeric,
    Timestamp,
    Vector,
)
from tfctr.features._labels import LabelReader
from tfctr.io import DataError, Source, _cells, _dates
from tfctr.io._blank_rows import read_rows
from tfctr.io._source import Block

_SAMPLE_CELLS = 4_000_000
_MAX_STRAY_TEXT = 0.05
_MAX_LIST_LENGTH = 64
_MIN_ROWS_TO_DROP = 100
_FORMATTED_NUMBER = r"^[-+−(]?[$€£]?\s?(\d{1,3}([,. ]\d{3})+|\d+)([.,]\d+)?\s?[$€£%]?[-)]?$"


def declare(source: Source, columns: Sequence[str], label: str | None) -> list[Feature]:
    """Declares a feature for each column."""
    if not columns:
        return []
    sample = Sample(max(_SAMPLE_CELLS // len(columns), 20_000))
    labels = None if label is None else LabelReader(label)
    typed: dict[str, Feature] = {}
    for block in read_rows(source, [*columns, *([label] if label else [])], label):
        for name in columns:
            if name not in typed and (feature := _by_type(block, name)):
                typed[name] = feature
        cells = {name: _sample_text(block, name, typed.get(name)) for name in columns}
        if label and labels:
            cells[label] = labels.read(block)
        sample.add(pa.table(cells))

    rows = sample.rows()
    y = None if label is None else rows[label].to_numpy()

    def decide(name: str) -> Feature:
        text = pc.utf8_trim_whitespace(rows[name].combine_chunks())
        if isinstance(feature := typed.get(name), MultiValued):
            feature = _sized(feature, text)
        return feature or _by_content(source, name, text, y)

    return list(_parallel.ordered_map(decide, columns))


def is_index(name: str) -> bool:
    """Whether a column is the index that pandas or R writes beside the data."""
    return re.fullmatch(r"|Unnamed: \d+|__index_level_\d+__", name) is not None


def uselessness(field: Field, rows: int) -> str | None:
    """Why an inferred field can teach a model nothing, if that is so."""
    learnt = field.statistics
    if rows < _MIN_ROWS_TO_DROP or isinstance(field.feature, Vector) or field.hashed:
        return None
    if learnt.distinct + (learnt.missing > 0) <= 1:
        return "constant" if learnt.distinct else "empty"
    if field.has_vocabulary and not learnt.vocabulary and not learnt.missing:
        return "different in every row"
    return None


def _by_type(block: Block, name: str) -> Feature | None:
    """Recognises what a table's own types settle: lists, vectors and declared categories."""
    cells = block.table[name]
    if pa.types.is_dictionary(cells.type):
        return Categorical(name)
    if pa.types.is_map(cells.type):
        return MultiValued(name, pooling="sum", weighted=True, truncate=False)
    if not _cells.is_list(cells.type):
        return None
    lengths = set(pc.unique(pc.list_value_length(cells)).to_pylist()) - {None, 0}
    if pa.types.is_floating(cells.type.value_type) and len(lengths) == 1:
        return Vector(name, lengths.pop())
    return MultiValued(name) if lengths else None


def _sample_text(block: Block, name: str, typed: Feature | None) -> pa.StringArray:
    if isinstance(typed, Vector):
        return pa.repeat("", len(block))
    return _cells.read_text(block, name, MultiValued.separator)


def _by_content(source: Source, name: str, text: pa.StringArray, y: np.ndarray | None) -> Feature:
    if dates := _dates.recognise(source.name, name, text):
        return Timestamp(name, parts=dates.parts, format=dates.format)
    numbers, unreadable = _cells.parse_numbers(text)
    readable = ~np.isnan(numbers)
    if not unreadable.any() or unreadable.sum() <= _MAX_STRAY_TEXT * readable.sum():
        # Stray text in a column of numbers is reported, with its row, when the column is adapted.
        labels = None if y is None else y[readable]
        quantity = _are_quantities(name, text.filter(readable), numbers[readable], labels)
        return Numeric(name) if quantity else Categorical(name)

    words = text.filter(unreadable)
    # A few values such as "$5" or "10%" make fine categories.
    suspect = len(pc.unique(words)) > 20 or _cells.share(words, r"[,−(]|-$") > 0
    if suspect and _cells.share(words, _FORMATTED_NUMBER) > 0.95:
        raise DataError(
            f"{source.name}: column {name!r} holds numbers written like {words[0].as_py()!r}. If "
            "the comma is a decimal mark, read it with tfctr.io.CSV(path, decimal=','). Otherwise "
            f"save plain numbers, or pass overrides=[tfctr.Categorical({name!r})]."
        )
    if _cells.share(text, re.escape(MultiValued.separator)) > 0.02:
        return _sized(MultiValued(name), text)
    return Categorical(name)


def _are_quantities(name: str, text: pa.StringArray, x: np.ndarray, y: np.ndarray | None) -> bool:
    if not x.size or _cells.share(text, r"^0\d+$") > 0:
        return False
    finite = np.isfinite(x)
    if not finite.all() or np.any(x != np.trunc(x)):
        return True
    if np.median(np.abs(x)) >= 2**53:  # Hashes; no float keeps their digits.
        return False
    integers = np.clip(x, -(2.0**61), 2.0**61).astype(np.int64)
    return not _integers.are_ids(name, integers, y)


def _sized(feature: MultiValued, text: pa.StringArray) -> MultiValued:
    lengths = 1 + np.asarray(pc.count_substring(text, feature.separator))
    longest = int(lengths.max())
    if feature.truncate:
        return dataclasses.replace(feature, max_length=min(longest, _MAX_LIST_LENGTH))
    # A sparse vector is needed whole. If lengths vary, rows yet to come may be longer than these.
    room = 2 + longest // 4 if lengths.min() < longest else 0
    return dataclasses.replace(feature, max_length=min(longest + room, MAX_SLOTS))
