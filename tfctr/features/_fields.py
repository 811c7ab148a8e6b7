"""What `adapt` learns, and the place that this gives each field in a batch and in the table."""

import dataclasses
from collections.abc import Mapping, Sequence

from tfctr.features._kinds import MAX_ROWS, Feature, MultiValued, Numeric, TextFeature, Vector


@dataclasses.dataclass(frozen=True)
class Statistics:
    """What was learnt about one column.

    Attributes:
        missing: The rows without a value.
        distinct: The distinct values; a lower bound if there were too many to count.
        unseen: The occurrences of values that did not enter the vocabulary.
        vocabulary: The known categories, the most frequent first.
        boundaries: The smallest number of each bucket but the first.
        center: The median of the numbers.
        spread: Their interquartile range, or their mean deviation where that is 0.
    """

    missing: int = 0
    distinct: int = 0
    unseen: int = 0
    vocabulary: Sequence[str] = dataclasses.field(default=(), repr=False)
    boundaries: Sequence[float] = dataclasses.field(default=(), repr=False)
    center: float = 0.0
    spread: float = 1.0


@dataclasses.dataclass(frozen=True)
class Field:
    """An adapted feature. The order of its rows is a stored format:

        vocabulary   missing, unseen, the values      continuous   missing, the number
        hashed       missing, the buckets             vector       one row for each component
        bucketed     missing, the buckets

    Attributes:
        feature: The declaration.
        statistics: What was learnt.
        rows: Its rows in the embedding table.
        slots: Its columns in a batch's `ids` and `values`.
        hashed: Whether its values are hashed to rows, by itself or by the feature it shares.
    """

    feature: Feature
    statistics: Statistics
    rows: range
    slots: range
    hashed: bool

    @property
    def name(self) -> str:
        return self.feature.name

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


def lay_out(features: Sequence[Feature], statistics: Mapping[str, Statistics]) -> tuple[Field, ...]:
    """Gives each feature the next free rows and slots."""
    owners: dict[str, tuple[range, bool]] = {}
    row = 0
    for feature in features:
        if _owner(feature) == feature.name:
            rows = range(row, row := row + _num_rows(feature, statistics[feature.name]))
            hashed = isinstance(feature, TextFeature) and feature.hash_buckets is not None
            owners[feature.name] = rows, hashed
    if row > MAX_ROWS:
        raise ValueError(f"The features need {row:,} embedding rows; the limit is {MAX_ROWS:,}.")

    fields = []
    slot = 0
    for feature in features:
        rows, hashed = owners[_owner(feature)]
        slots = range(slot, slot := slot + _num_slots(feature))
        fields.append(Field(feature, statistics[feature.name], rows, slots, hashed))
    return tuple(fields)


def _owner(feature: Feature) -> str:
    return feature.owner if isinstance(feature, TextFeature) else feature.name


def _num_rows(feature: Feature, statistics: Statistics) -> int:
    if isinstance(feature, TextFeature):
        return 1 + (feature.hash_buckets or 1 + len(statistics.vocabulary))
    if isinstance(feature, Numeric):
        return 2 if feature.continuous else 2 + len(statistics.boundaries)
    return _num_slots(feature)


def _num_slots(feature: Feature) -> int:
    if isinstance(feature, MultiValued):
        return feature.max_length
    return feature.size if isinstance(feature, Vector) else 1
