"""What categories and lists of them share: a vocabulary, or hashing."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfctr._utils import _checks
from tfctr._utils._sketches import Counter
from tfctr.features.kinds._feature import Feature
from tfctr.features.kinds._field import Field, Layout
from tfctr.features.kinds._learner import Learner, State, described
from tfctr.io import _cells, _text
from tfctr.io._source import Block


@dataclasses.dataclass(frozen=True, kw_only=True)
class Vocabulary(State):
    """What was learnt about a column of categories.

    Attributes:
        occurrences: How many categories the column holds.
        unseen: How many of those are not in the vocabulary.
        vocabulary: The known categories, the most frequent first, and then those added later.
        additions: The `(start, stop)` of the rows that each extension gave its new values.
        rows: How many rows were read.
        cut: How many of those have more categories than are used.
        composed: Whether a known category is also known with its accents decomposed.
    """

    occurrences: int = described()
    unseen: int = described()
    vocabulary: Sequence[str] = dataclasses.field(default=(), repr=False)
    additions: Sequence[Sequence[int]] = ()
    rows: int = described()
    cut: int = described()
    composed: bool = described(False)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TextFeature(Feature):
    """A feature whose values are identified by their text."""

    state_type = Vocabulary

    min_count: int = 2
    max_values: int = 2_000_000
    hash_buckets: int | None = None
    share: str | None = None
    exact_keys: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._count("min_count")
        self._count("max_values")
        _checks.choice("exact_keys", self.exact_keys, (False, True))
        if self.hash_buckets is not None:
            self._count("hash_buckets")
            if self.share is not None:
                raise _checks.invalid("hash_buckets", "None beside `share`", self.hash_buckets)

    @property
    def owner(self) -> str:
        return self.share or self.name

    def read(self, block: Block) -> pa.StringArray:
        text = super().read(block)
        _cells.reject_rounded_ids(block, self.name, text)
        return text

    def too_long(self, cells: pa.StringArray) -> np.ndarray:
        """Marks the cells that have more categories than are used."""
        return np.zeros(len(cells), bool)

    def categories(self, cells: pa.StringArray) -> tuple[pa.StringArray, np.ndarray]:
        """The categories in some cells, and the position of the cell that each is from."""
        return cells, np.arange(len(cells))

    def learner(self, owner: Learner | None) -> Learner:
        return Counting(self, owner)

    def extended(self, old: Vocabulary, new: Vocabulary, free_row: int) -> State:
        known = set(old.vocabulary)
        added = [value for value in new.vocabulary if value not in known]
        del added[self.max_values - len(known) :]
        return Vocabulary(
            missing=old.missing + new.missing,
            distinct=max(old.distinct, new.distinct, len(known) + len(added)),
            occurrences=old.occurrences + new.occurrences,
            unseen=old.unseen + new.unseen,
            vocabulary=(*old.vocabulary, *added),
            additions=(*old.additions, *[(free_row, free_row + len(added))] * bool(added)),
            rows=old.rows + new.rows,
            cut=old.cut + new.cut,
            composed=True,
        )

    def layout(self, state: Vocabulary) -> list[Layout]:
        if self.hash_buckets:
            return [Layout(1 + self.hash_buckets, hashed=True)]
        added = [range(*rows) for rows in state.additions]
        rows = 2 + len(state.vocabulary) - sum(map(len, added))
        return [
            Layout(rows, vocabulary=state.vocabulary, added_rows=added, composed=state.composed)
        ]

    def describe(self, field: Field) -> str:
        size, distinct = field.num_values, field.statistics.distinct
        if self.share:
            return f"shares the rows of {self.share!r}"
        if field.hashed:
            colliding = 1 - math.exp(-max(distinct - 1, 0) / size)
            return f"{distinct:,} values hashed to {size:,} rows; about {colliding:.0%} collide"
        if size < distinct:
            return f"{size:,} of {distinct:,} values; the rest are too rare"
        return f"{size:,} values"

    def probes(self, state: Vocabulary) -> list[Any]:
        return [*super().probes(state), *state.vocabulary[:2], *state.vocabulary[-2:]]


class Counting(Learner):
    """Counts a column's categories. The vocabulary comes from all the columns that share it."""

    def __init__(self, feature: TextFeature, owner: Learner | None) -> None:
        if not (owner is None or isinstance(owner, Counting)):
            raise _checks.invalid("share", "a categorical feature", feature.share)
        self._feature, self._owner = feature, owner or self
        self._sharers: list[Counting] = []
        if owner:
            owner._sharers.append(self)
        self._counter = self._new_counter()
        self._occurrences, self._rows = 0, np.zeros(3, np.int64)  # All, missing and cut.

    def look(self, block: Block) -> tuple[pa.StringArray, np.ndarray, list[int]]:
        cells, counts = pc.value_counts(self._feature.read(block)).flatten()
        values, origins = self._feature.categories(cells)
        values, counts = _text.composed(_text.canonical(values)), counts.to_numpy()
        present = np.asarray(pc.binary_length(values)) > 0
        filled = np.bincount(origins[present], minlength=len(cells)) > 0
        rows = [len(block), counts[~filled].sum(), counts[self._feature.too_long(cells)].sum()]
        return values.filter(present), counts[origins[present]], rows

    def add(self, summary: tuple[pa.StringArray, np.ndarray, list[int]]) -> None:
        values, counts, rows = summary
        self._counter.add(values, counts)
        self._occurrences += int(counts.sum())
        self._rows += rows

    def state(self) -> Vocabulary:
        (kept, distinct), is_owner = self._owner._kept, self._owner is self
        known = kept
        if self._owner._sharers:
            totals = self._counter.totals()
            known = totals.filter(pc.is_in(totals["value"], kept["value"].combine_chunks()))
        rows, missing, cut = self._rows.tolist()
        return Vocabulary(
            rows=rows,
            missing=missing,
            cut=cut,
            composed=True,
            distinct=distinct if is_owner else 0,
            occurrences=self._occurrences,
            unseen=self._occurrences - int(known["count"].to_numpy().sum()),
            vocabulary=tuple(kept["value"].to_numpy()) if is_owner else (),
        )

    def offered(self, columns: Sequence["Counting"]) -> pa.Table:
        """The values and counts that it adds to the vocabulary which these columns share."""
        return self._counter.totals()

    @functools.cached_property
    def _kept(self) -> tuple[pa.Table, int]:
        """The values of the vocabulary with their counts, and how many values there were."""
        counter = self._new_counter() if self._sharers else self._counter
        for column in (columns := [self, *self._sharers] if self._sharers else []):
            counter.add(*column.offered(columns).columns)
            counter.forgotten = max(counter.forgotten, column._counter.forgotten)
        totals = counter.totals()
        kept = totals.filter(totals["count"].to_numpy() >= self._feature.min_count)
        kept = kept.sort_by([("count", "descending"), ("value", "ascending")])
        return kept[: counter.max_values], len(totals) + counter.forgotten

    def _new_counter(self) -> Counter:
        feature = self._owner._feature
        return Counter(feature.min_count, 0 if feature.hash_buckets else feature.max_values)
