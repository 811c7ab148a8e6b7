"""Decides what kind of feature each column is, from a sample of rows."""

import dataclasses
import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfctr._utils import _parallel
from tfctr._utils._sketches import Sample
from tfctr.features import _infer_lists, _infer_numbers
from tfctr.features._infer_sequences import with_sequences
from tfctr.features._labels import Label, LabelLearner, name_of
from tfctr.features.kinds._categorical import Categorical
from tfctr.features.kinds._feature import Feature
from tfctr.features.kinds._field import MAX_SLOTS, Field
from tfctr.features.kinds._multi_valued import MultiValued
from tfctr.features.kinds._numeric import Numeric
from tfctr.features.kinds._text_feature import TextFeature
from tfctr.features.kinds._timestamp import Timestamp
from tfctr.features.kinds._vector import Vector
from tfctr.io import DataError, Source, _cells, _dates
from tfctr.io._blank_rows import read_rows
from tfctr.io._source import Block

_SAMPLE_CELLS = 4_000_000
_MIN_ROWS_TO_DROP = 100
# Every row is padded to the longest. Past both of these, nearly all the work would be on padding.
_MAX_FREE_LENGTH, _MAX_PADDING = 256, 100
_INDEX = r"|Unnamed: \d+|__index_level_\d+__"  # What pandas and R write beside the data.


def declare(
    source: Source,
    labels: Sequence[Label],
    weight: str | None,
    excluded: Iterable[str],
    overrides: Iterable[Feature],
    exact_keys: bool,
) -> tuple[list[Feature], dict[str, str]]:
    """Returns a feature for each column, in their order, and why any others are left out."""
    names = source.column_names

    def spelt(column: str) -> str:
        return names[source.position(column)]

    by_hand = {spelt(feature.name): feature for feature in overrides}
    left_out = {name: "an index" for name in names if re.fullmatch(_INDEX, name)}
    for column in excluded:  # A struct's name stands for all of its fields.
        fields = [name for name in names if name.startswith(f"{column}.")]
        chosen = fields if fields and not source.has(column) else [spelt(column)]
        left_out |= dict.fromkeys(chosen, "excluded")
    taken = {*left_out, *by_hand, *map(spelt, [*map(name_of, labels), *filter(None, [weight])])}
    free = [name for name in names if name not in taken]
    inferred = [
        dataclasses.replace(f, exact_keys=exact_keys) if isinstance(f, TextFeature) else f
        for f in _infer(source, free, labels)
    ]
    if not (features := dict(zip(free, inferred, strict=True)) | by_hand):
        raise DataError(f"{source.name} has no columns to use as features.")
    features = with_sequences(source, features, by_hand)
    reasons = {name: reason for name, reason in left_out.items() if name not in by_hand}
    return [features[name] for name in names if name in features], reasons


def useless(fields: Sequence[Field], rows: int, overrides: Sequence[Feature]) -> dict[str, str]:
    """The inferred columns that can teach a model nothing, and why."""
    wanted = {name for feature in overrides for name in (feature.name, feature.owner)}
    reasons = {}
    for field in fields if rows >= _MIN_ROWS_TO_DROP else ():
        name, state = field.feature.name, field.statistics
        if name in wanted or field.is_dense or (state.distinct and _is_weighted(field.feature)):
            continue
        if state.distinct and _follows_the_date(field.feature):
            continue
        if state.distinct + (state.missing > 0) <= 1:
            reasons[name] = "constant" if state.distinct else "empty"
        elif field.has_vocabulary and not field.num_values and not state.missing:
            reasons[name] = "different in every row"
    return reasons


def _follows_the_date(feature: Feature) -> bool:
    """Such a column may be constant only because the log is short, and retraining needs it."""
    is_weekly = isinstance(feature, Categorical) and _dates.names_weekly(feature.name)
    return is_weekly or isinstance(feature, Timestamp)


def _is_weighted(feature: Feature) -> bool:
    return isinstance(feature, MultiValued) and feature.weighted


def _infer(source: Source, columns: Sequence[str], labels: Sequence[Label]) -> list[Feature]:
    if not columns:
        return []
    sample = Sample(max(_SAMPLE_CELLS // len(columns), 20_000))
    learner, names = LabelLearner(labels, None), [*map(name_of, labels)]
    label = next(iter(names), None)
    types = {name: _ColumnType(name) for name in columns}
    for block in read_rows(source, [*columns, *names], label):
        cells = {name: types[name].add(block) for name in columns}
        if label:
            cells[label] = learner.add(block)[label][0]
        sample.add(pa.table(cells))

    rows = sample.rows()
    y = rows[label].to_numpy() if label else None

    def decide(name: str) -> Feature:
        text = pc.utf8_trim_whitespace(rows[name].combine_chunks())
        return types[name].feature(text) or _by_content(source, name, text, y)

    return list(_parallel.ordered_map(decide, columns))


class _ColumnType:
    """Watches for what a table's own types settle: maps, lists, vectors, durations, categories."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._settled: Feature | None = None
        self._is_list, self._weighted = False, True
        self._entries: list[np.ndarray] = []  # Of a map: each block's rows, and items among them.
        self._longest, self._shortest, self._longest_cell = 0, np.inf, ""

    def add(self, block: Block) -> pa.StringArray:
        """Takes a block in, and returns the text that is still needed to judge the column."""
        cells = block.table[self._name]
        if pa.types.is_map(cells.type):
            self._measure(block)
        elif pa.types.is_duration(cells.type):
            self._settled = Numeric(self._name, duration=True)
        elif _cells.is_list(cells.type) and not (self._settled or self._is_list):
            lengths = set(pc.unique(pc.list_value_length(cells)).to_pylist()) - {None, 0}
            if pa.types.is_floating(cells.type.value_type) and len(lengths) == 1:
                self._settled = Vector(self._name, max(lengths))
            self._is_list = bool(lengths)
        elif pa.types.is_dictionary(cells.type):
            self._settled = self._settled or Categorical(self._name)
        if self._settled or self._entries:
            return pa.repeat("", len(block))
        return _cells.read_text(block, self._name, MultiValued.separator)

    def feature(self, sample: pa.StringArray) -> Feature | None:
        if self._entries:
            return self._sparse_vector()
        if self._is_list and not self._settled:
            return _infer_lists.describe(self._name, sample, MultiValued.separator)
        return self._settled

    def _measure(self, block: Block) -> None:
        lengths = _lengths(_cells.read_text(block, self._name, MultiValued.separator))
        for maps in block.table[self._name].chunks:
            values = _cells.as_text(maps.items.unique())
            self._weighted &= _cells.share(values, f"^{_cells.NUMBER}$") == bool(len(values))
        self._entries.append(np.array([len(block), lengths.sum()]))
        self._shortest = min(self._shortest, lengths.min())
        if lengths.max() > self._longest:
            self._longest = int(lengths.max())
            self._longest_cell = block.describe(self._name, int(lengths.argmax()))

    def _sparse_vector(self) -> Feature:
        """It is needed whole. If lengths vary, rows yet to come may be longer than these."""
        rows, items = np.sum(self._entries, axis=0)
        if (longest := self._longest) > max(_MAX_FREE_LENGTH, _MAX_PADDING * items / rows):
            raise DataError(
                f"{self._longest_cell}, which has {longest:,} items where the mean is "
                f"{items / rows:.1f}. Every row would be padded to that length. Remove such rows, "
                f"or pass overrides=[tfctr.MultiValued({self._name!r}, max_length=..., "
                "weighted=True, pooling='sum')], which uses the first `max_length` items."
            )
        length = min(longest + (2 + longest // 4) * (self._shortest < longest), MAX_SLOTS)
        return MultiValued(
            self._name, max_length=length, pooling="sum", weighted=self._weighted, truncate=False
        )


def _by_content(source: Source, name: str, text: pa.StringArray, y: np.ndarray | None) -> Feature:
    if name.endswith(":token"):  # RecBole's headers give the type.
        return Categorical(name)
    if name.endswith(":token_seq"):
        return _infer_lists.describe(name, text, " ")
    if dates := _dates.recognise(source.name, name, text):
        return Timestamp(name, parts=dates.parts, format=dates.format)
    if _dates.names_weekly(name) and len(text.unique()) <= 2:
        return Categorical(name)  # Buckets would have no room for the other days.
    return (
        _infer_numbers.formatted(source.name, name, text)
        or _infer_lists.recognise(name, text)
        or _infer_numbers.plain(name, text, y)
        or Categorical(name)
    )


def _lengths(text: pa.StringArray) -> np.ndarray:
    return 1 + np.asarray(pc.count_substring(text, MultiValued.separator))
