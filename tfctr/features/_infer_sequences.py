"""Recognises a history: a list whose items are another column's values."""

import dataclasses
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfctr._utils._sketches import Sample
from tfctr.data._history import ITEMS_OF
from tfctr.features.kinds._categorical import Categorical
from tfctr.features.kinds._feature import Feature
from tfctr.features.kinds._multi_valued import MultiValued
from tfctr.features.kinds._numeric import Numeric
from tfctr.features.kinds._sequence import Sequence
from tfctr.io import Source, _cells, _text

_SAMPLE_ROWS, _SAMPLE_CELLS = 100_000, 4_000_000
_LISTS = 5000  # Of the sample, so many are split.
_MIN_FOUND = 0.5  # Of a list's items. A history may be older than the log.
_MAX_GAP = 0.35  # Between two distributions of integers, by Kolmogorov and Smirnov.
_USER_WORDS = {"user", "uid", "customer", "member", "visitor"}


def with_sequences(
    source: Source, features: dict[str, Feature], by_hand: Collection[str]
) -> dict[str, Feature]:
    """Makes sequences of such inferred lists, and a category of each column that a list shares."""
    inferred = {name: f for name, f in features.items() if name not in by_hand}
    lists = {k: f for k, f in inferred.items() if type(f) is MultiValued and not f.weighted}
    singles = {
        name: f
        for name, f in features.items()
        if isinstance(f, Categorical) or (isinstance(f, Numeric) and name in inferred)
    }
    features = dict(features)
    for name, column in _matches(source, lists, singles).items() if lists and singles else ():
        options = {f.name: getattr(lists[name], f.name) for f in dataclasses.fields(Sequence)}
        features[name] = Sequence(**{**options, "share": singles[column].owner})
    for f in list(features.values()):
        if isinstance(f, MultiValued) and isinstance(inferred.get(f.owner), Numeric):
            features[f.owner] = Categorical(f.owner, exact_keys=f.exact_keys)
    return features


def _matches(
    source: Source, lists: dict[str, MultiValued], singles: Collection[str]
) -> dict[str, str]:
    """The column that each list's items are from, if any is."""
    sample = Sample(min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(singles)))
    for block in source.read([*lists, *singles]):
        cells = {name: feature.read(block) for name, feature in lists.items()}
        sample.add(pa.table(cells | {name: _cells.read_text(block, name) for name in singles}))
    rows = sample.rows()
    matches: dict[str, str] = {}
    columns = {name: _Values(rows[name].combine_chunks()) for name in singles}
    for name, feature in lists.items():
        if origin := (block.table.field(name).metadata or {}).get(ITEMS_OF):
            matches |= {name: origin.decode()} if origin.decode() in singles else {}
            continue
        cells = rows[name].combine_chunks()[:: 1 + len(rows) // _LISTS]
        items = _Values(feature.categories(cells)[0])
        if fitting := [column for column in singles if items.may_be_from(columns[column])]:
            fits = [(*_name_fit(name, c), items.overlap(columns[c])) for c in fitting]
            matches[name] = fitting[fits.index(max(fits))]
    return matches


def _name_fit(history: str, column: str) -> tuple[bool, bool]:
    """Users and items may be numbered alike, and then only their names tell them apart."""
    words = set(_cells.words_of(column)) - {"id"}
    return not words & _USER_WORDS, bool(words & set(_cells.words_of(history)))


class _Values:
    """The distinct values of a column, and the share of each."""

    def __init__(self, text: pa.StringArray) -> None:
        text = _text.canonical(text)
        self.values, counts = pc.value_counts(text.filter(pc.not_equal(text, ""))).flatten()
        self.shares = counts.to_numpy() / max(counts.to_numpy().sum(), 1)

    def may_be_from(self, other: "_Values") -> bool:
        """Small integers occur in any column of ids, so integers must also spread alike."""
        if self.shares @ np.asarray(pc.is_in(self.values, other.values)) < _MIN_FOUND:
            return False
        own, theirs = (np.sort(_cells.parse_numbers(x.values)[0]) for x in (self, other))
        if np.isnan(own).mean() > 0.5:
            return True
        points = np.concatenate([own, theirs])
        first, second = (x.searchsorted(points, "right") / len(x) for x in (own, theirs))
        return bool(np.abs(first - second).max() <= _MAX_GAP)

    def overlap(self, other: "_Values") -> float:
        """What the two distributions have in common, from 0 to 1."""
        places = pc.index_in(self.values, other.values).fill_null(-1).to_numpy()
        return float(np.minimum(self.shares, np.append(other.shares, 0)[places]).sum())
