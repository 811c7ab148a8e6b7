"""A date or a time in each row."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.features.kinds._feature import Feature, Raw
from tfctr.features.kinds._field import (
    MISSING,
    Encoded,
    Field,
    Layout,
    int64,
    joined,
    numbered_codes,
)
from tfctr.features.kinds._learner import Learner, SampleLearner, State, described
from tfctr.features.kinds._vocabularies import Vocabularies
from tfctr.io import _times, _zones
from tfctr.io._source import Block


@dataclasses.dataclass(frozen=True, kw_only=True)
class TimeState(State):
    """`zone` is that of most rows that have one. It encodes nothing until a feature takes it."""

    zone: str | None = described(None)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Timestamp(Feature):
    """A column of dates or times, which becomes one field for each part, such as `time.hour`.

    It reads `2024-05-01 13:45:00`, ISO 8601, `1.5.2024 13:45`, `1 May 2024`, `May 1, 2024 1:45 PM`
    and Unix times in s, ms, µs or ns. Text counts as it is written, whatever zone follows it.

    Args:
        name: The column.
        parts: Any of `"hour"`, `"weekday"`, `"day"` and `"month"`.
        format: One more way to write the date, where that is ambiguous: `"%d/%m/%Y"`,
            `"%m/%d/%y"` or `"%y%m%d"`, say. A time of day may follow the date. `"serial"` is
            a spreadsheet's count of days, such as `45418.5`.
        zone: Where the clock is on which Unix times, and a table's zone-aware times, are read:
            `"Asia/Tokyo"` or `"+09:00"`, say. Adapting fills in the training column's own zone,
            which for Unix times is UTC. Without one, each counts in its own.

    Examples:
        >>> feature = tfctr.Timestamp("at", format="%d/%m/%Y")
        >>> spec = tfctr.FeatureSpec([feature]).adapt({"at": ["01/05/2024 13:45"]})
        >>> spec.field_names
        ['at.hour', 'at.weekday']
    """

    parts: tuple[str, ...] = ("hour", "weekday")
    format: str | None = None
    zone: str | None = None

    state_type: ClassVar[type[State]] = TimeState

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.parts, str) or not self.parts or len(set(self.parts)) < len(self.parts):
            raise _checks.invalid("parts", "a list of different parts", self.parts)
        parts = tuple(_checks.choice("parts", part, _times.PARTS) for part in self.parts)
        object.__setattr__(self, "parts", parts)
        if self.format not in (None, _times.SERIAL):
            _times.layout(str(self.format))
        if self.zone is not None:
            _zones.find(self.zone)

    @property
    def raw(self) -> Raw:
        return Raw(tf.string)

    @property
    def field_names(self) -> list[str]:
        return [f"{self.name}.{part}" for part in self.parts]

    def read(self, block: Block) -> pa.StringArray:
        self._seconds(block)
        return _times.read_text(block, self.name, self.zone)

    def learner(self, owner: Learner | None) -> Learner:
        return _TimeLearner(self)

    def settled(self, state: TimeState) -> Self:
        return dataclasses.replace(self, zone=self.zone or state.zone)

    def layout(self, state: State) -> list[Layout]:
        return [Layout(1 + _times.PARTS[part]) for part in self.parts]

    def encode(self, state: State, x: tf.Tensor) -> Encoded:
        times = _times.parse(x, self.format, self.zone)
        unreadable = tf.where(times == _times.UNREADABLE)[:, 0]
        # A server that merges requests would show the text itself to other clients.
        message = [f"Input {self.name} holds what is no timestamp, in the rows", unreadable]
        check = tf.raw_ops.Assert(condition=tf.size(unreadable) < 1, data=message)
        with tf.control_dependencies([check]):
            return self._encode_seconds(tf.identity(times), first_row=0)

    @classmethod
    def encode_block(
        cls, fields: Sequence[Field], block: Block, vocabularies: Vocabularies
    ) -> Encoded:
        """Parses each distinct cell of a column once."""
        first_rows = {field.feature: field.rows.start for field in reversed(fields)}
        return joined(
            [f._encode_seconds(f._seconds(block), row) for f, row in reversed(first_rows.items())]
        )

    def row_codes(self, field: Field) -> np.ndarray:
        return numbered_codes(field)

    def describe(self, field: Field) -> str:
        notes = [self.format and f"dates as {self.format}", self.zone and f"in {self.zone}"]
        return ", ".join([super().describe(field), *filter(None, notes)])

    @property
    def example(self) -> Any:
        return "2024-05-01 13:45:00"

    def _seconds(self, block: Block) -> np.ndarray:
        return _times.read(block, self.name, self.format, self.zone)

    def _encode_seconds(self, seconds: tf.Tensor, first_row: int) -> Encoded:
        sizes = [layout.rows for layout in self.layout(State())]
        missing_rows = np.cumsum([first_row, *sizes[:-1]], dtype=np.int32)
        present = seconds[:, None] >= 0
        parts = tf.stack([_times.part_of(seconds, part) for part in self.parts], axis=1)
        ids = tf.where(present, 1 + tf.cast(parts, tf.int32), 0) + missing_rows
        return Encoded(ids, tf.ones_like(ids, tf.float32), tf.where(present, parts, int64(MISSING)))


class _TimeLearner(Learner):
    def __init__(self, feature: Timestamp) -> None:
        self._feature = feature
        self._values = SampleLearner(self._combination, feature.learn, size=None)
        self._zones: collections.Counter[str] = collections.Counter()

    def look(self, block: Block) -> tuple[pa.Table, str | None]:
        zone = _times.zone_of(block, self._feature.name, self._feature.format)
        return self._values.look(block), zone

    def add(self, summary: tuple[pa.Table, str | None]) -> None:
        values, zone = summary
        self._values.add(values)
        if zone:
            self._zones[zone] += len(values)

    def state(self) -> State:
        zone = max(sorted(self._zones), key=self._zones.__getitem__, default=None)
        seen = self._values.state()
        return TimeState(missing=seen.missing, distinct=seen.distinct, zone=zone)

    def _combination(self, block: Block) -> np.ndarray:
        """One number for all the parts, since times that share those count as one value."""
        times, parts = self._feature._seconds(block), self._feature.parts
        digits = (32**i * np.array(_times.part_of(times, part)) for i, part in enumerate(parts))
        return np.where(times < 0, np.nan, sum(digits))
