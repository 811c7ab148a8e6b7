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
from tfctr.features.kinds import _vocabulary
from tfctr.features.kinds._feature import Feature
from tfctr.features.kinds._field import Field, Layout
from tfctr.features.kinds._learner import Extension, Learner
from tfctr.features.kinds._vocabulary import Vocabulary
from tfctr.io import _cells, _text
from tfctr.io._source import Block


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

    def categories(self, cells: pa.StringArray) -> tuple[pa.StringArray, np.ndarray]:
        """The categories in some cells, and the position of the cell that each is from."""
        return cells, np.arange(len(cells))

    def learner(self, owner: Learner | None) -> Learner:
        return Counting(self, owner)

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
            gone = " or long gone" * bool(field.statistics.evicted)
            return f"{size:,} of {distinct:,} values; the rest are too rare{gone}"
        return f"{size:,} values"

    def values(self, field: Field) -> Sequence[Any]:
        if field.layout.vocabulary is None:
            raise ValueError(f"The field {field.name!r} is hashed, so its values are not known.")
        return field.layout.vocabulary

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
        self._known: list[pa.Array] = []  # The vocabulary before an extension, and after it.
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
        feature, (totals, distinct) = self._owner._feature, self._owner._totals
        rows, missing, cut = self._rows.tolist()
        kept = self._owner._kept
        # A later row's value is new about as often as one here would be without its own row.
        safe = kept.filter(kept["count"].to_numpy() > feature.min_count)
        state = Vocabulary(
            rows=rows,
            missing=missing,
            cut=cut,
            composed=True,
            occurrences=self._occurrences,
            unseen=self._outside(kept),
            novelty=self._outside(safe) / max(self._occurrences, 1),
        )
        if self._owner is not self:
            return state
        waiting = (
            "" if feature.hash_buckets else _vocabulary.waiting_list(totals, feature.min_count)
        )
        vocabulary = tuple(kept["value"].to_numpy())
        return dataclasses.replace(state, distinct=distinct, vocabulary=vocabulary, waiting=waiting)

    def extended(self, old: Vocabulary, extension: Extension) -> Vocabulary:
        """The owner of a shared vocabulary comes first."""
        feature, state = self._feature, old
        if feature.hash_buckets:
            state = dataclasses.replace(old, distinct=max(old.distinct, self._totals[1]))
        elif self._owner is self:
            limits = feature.min_count, feature.max_values
            state = _vocabulary.renewed(old, self._totals[0], *limits, extension)
        if self._owner is self:
            self._known = [pa.array(x.vocabulary, pa.large_string()) for x in (old, state)]
        before, after = map(self._absent, self._owner._known)
        rows, missing, cut = (self._rows + np.array([old.rows, old.missing, old.cut])).tolist()
        novelty = before / self._occurrences if self._occurrences else old.novelty
        return dataclasses.replace(
            state,
            rows=rows,
            missing=missing,
            cut=cut,
            composed=True,
            occurrences=old.occurrences + self._occurrences,
            unseen=state.unseen + after,
            novelty=(old.novelty + novelty) / 2,
        )

    def offered(self, columns: Sequence["Counting"]) -> pa.Table:
        """The values and counts that it adds to the vocabulary which these columns share."""
        return self._counter.totals()

    @functools.cached_property
    def _totals(self) -> tuple[pa.Table, int]:
        """The values that are offered to the vocabulary with their counts, and how many came."""
        counter = self._new_counter() if self._sharers else self._counter
        for column in (columns := [self, *self._sharers] if self._sharers else []):
            counter.add(*column.offered(columns).columns)
            counter.forgotten = max(counter.forgotten, column._counter.forgotten)
        totals = counter.totals()
        return totals, len(totals) + counter.forgotten

    @functools.cached_property
    def _kept(self) -> pa.Table:
        totals = self._totals[0]
        enough = _vocabulary.most_frequent(totals, self._feature.min_count)
        return totals.take(enough[: self._counter.max_values])

    def _outside(self, known: pa.Table) -> int:
        """How many of this column's categories are not among some of the owner's totals."""
        if self._owner._sharers:
            return self._absent(known["value"].combine_chunks())
        return self._occurrences - int(known["count"].to_numpy().sum())

    def _absent(self, values: pa.Array) -> int:
        totals = self._counter.totals()
        found = totals["count"].filter(pc.is_in(totals["value"], values))
        return self._occurrences - int(found.to_numpy().sum())

    def _new_counter(self) -> Counter:
        feature = self._owner._feature
        return Counter(feature.min_count, 0 if feature.hash_buckets else feature.max_values)
