"""What `adapt` learns, and the place that this gives each field in a batch and in the table."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from tfctr.features._kinds import (
    MAX_ROWS,
    Feature,
    MultiValued,
    Numeric,
    TextFeature,
    Timestamp,
    Vector,
)
from tfctr.io import _times


@dataclasses.dataclass(frozen=True)
class Statistics:
    """What was learnt about one column.

    Attributes:
        missing: The rows without a value.
        distinct: The distinct values; a lower bound if there were too many to count.
        occurrences: How many categories were counted, in this column and those that share it.
        unseen: How many of those did not enter the vocabulary.
        vocabulary: The known categories, the most frequent first, and then those added later.
        additions: The `(start, stop)` of the rows that each extension gave its new values.
        boundaries: The smallest number of each bucket but the first.
        center: The median of the numbers.
        spread: Their interquartile range, or their mean deviation where that is 0.
    """

    missing: int = 0
    distinct: int = 0
    occurrences: int = 0
    unseen: int = 0
    vocabulary: Sequence[str] = dataclasses.field(default=(), repr=False)
    additions: Sequence[Sequence[int]] = ()
    boundaries: Sequence[float] = dataclasses.field(default=(), repr=False)
    center: float = 0.0
    spread: float = 1.0


@dataclasses.dataclass(frozen=True)
class Field:
    """An adapted feature. The order of its rows is a stored format:

        vocabulary   missing, unseen, the values      continuous   missing, the number
        hashed       missing, the buckets             vector       one row for each component
        bucketed     missing, the buckets             time         missing, the part from 0

    Values that were added later have their rows at the end of the table.

    Attributes:
        name: The column's name or, for a part of a timestamp, such as `time.hour`.
        feature: The declaration.
        statistics: What was learnt.
        rows: Its rows in the embedding table, without any that were added later.
        slots: Its columns in a batch's `ids` and `values`.
        hashed: Whether its values are hashed to rows, by itself or by the feature it shares.
    """

    name: str
    feature: Feature
    statistics: Statistics
    rows: range
    slots: range
    hashed: bool

    @property
    def is_dense(self) -> bool:
        """Whether its `values` carry the data, and not its `ids`."""
        feature = self.feature
        return isinstance(feature, Vector) or (isinstance(feature, Numeric) and feature.continuous)

    @property
    def has_vocabulary(self) -> bool:
        return isinstance(self.feature, TextFeature) and not self.hashed

    @property
    def missing_row(self) -> int:
        return self.rows.start

    @property
    def unseen_row(self) -> int:
        """Only a field with a vocabulary has one."""
        return self.rows.start + 1

    @property
    def value_rows(self) -> range:
        """The rows of the known values, or of the buckets."""
        return self.rows[2 if self.has_vocabulary else 1 :]

    @property
    def added_rows(self) -> list[range]:
        return [range(*rows) for rows in self.statistics.additions]

    @property
    def num_values(self) -> int:
        return len(self.value_rows) + sum(map(len, self.added_rows))

    def vocabulary_rows(self) -> np.ndarray:
        runs = [self.value_rows, *self.added_rows]
        return np.concatenate([np.arange(run.start, run.stop, dtype=np.int32) for run in runs])


def lay_out(features: Sequence[Feature], statistics: Mapping[str, Statistics]) -> tuple[Field, ...]:
    """Gives each field the next free rows and slots."""
    named = [(name, feature) for feature in features for name in feature.field_names]
    owners: dict[str, tuple[range, bool]] = {}
    row = 0
    for name, feature in named:
        if _owner(name, feature) == name:
            rows = range(row, row := row + _num_rows(name, feature, statistics[feature.name]))
            owners[name] = rows, isinstance(feature, TextFeature) and bool(feature.hash_buckets)

    fields = []
    slot = 0
    for name, feature in named:
        rows, hashed = owners[_owner(name, feature)]
        slots = range(slot, slot := slot + _num_slots(feature))
        fields.append(Field(name, feature, statistics[feature.name], rows, slots, hashed))
    if (total := table_size(fields)) > MAX_ROWS:
        raise ValueError(f"The features need {total:,} embedding rows; the limit is {MAX_ROWS:,}.")
    return tuple(fields)


def table_size(fields: Sequence[Field]) -> int:
    return max(rows.stop for field in fields for rows in [field.rows, *field.added_rows])


def time_part(field_name: str) -> str:
    return field_name.rpartition(".")[2]


def _owner(name: str, feature: Feature) -> str:
    return feature.owner if isinstance(feature, TextFeature) else name


def _num_rows(name: str, feature: Feature, statistics: Statistics) -> int:
    if isinstance(feature, TextFeature):
        added = sum(stop - start for start, stop in statistics.additions)
        return 1 + (feature.hash_buckets or 1 + len(statistics.vocabulary) - added)
    if isinstance(feature, Numeric):
        return 2 if feature.continuous else 2 + len(statistics.boundaries)
    if isinstance(feature, Timestamp):
        return 1 + _times.PARTS[time_part(name)]
    return _num_slots(feature)


def _num_slots(feature: Feature) -> int:
    if isinstance(feature, MultiValued):
        return feature.max_length
    return feature.size if isinstance(feature, Vector) else 1


def by_slot(fields: Sequence[Field], x: np.ndarray) -> np.ndarray:
    """Repeats the last axis, which has an entry for each field, to have one for each slot."""
    return np.repeat(x, [len(field.slots) for field in fields], axis=-1)
