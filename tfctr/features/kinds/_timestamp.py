"""A date or a time in each row."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.features.kinds._feature import Feature, Raw
from tfctr.features.kinds._field import MISSING, Encoded, Field, Layout, int64, joined
from tfctr.features.kinds._learner import Learner, SampleLearner, State
from tfctr.features.kinds._vocabularies import Vocabularies
from tfctr.io import _times
from tfctr.io._source import Block


@dataclasses.dataclass(frozen=True, kw_only=True)
class Timestamp(Feature):
    """A column of dates or times, which becomes one field for each part, such as `time.hour`.

    It reads `2024-05-01 13:45:00`, ISO 8601, `1.5.2024 13:45`, `1 May 2024`, `May 1, 2024 1:45 PM`
    and Unix times in s, ms, µs or ns. A time counts as it is written, whatever zone follows it, and
    a Unix time is UTC.

    Args:
        name: The column.
        parts: Any of `"hour"`, `"weekday"`, `"day"` and `"month"`.
        format: One more way to write the date, where that is ambiguous: `"%d/%m/%Y"`,
            `"%m/%d/%y"` or `"%y%m%d"`, say. A time of day may follow the date.
    """

    parts: tuple[str, ...] = ("hour", "weekday")
    format: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.parts, str) or not self.parts or len(set(self.parts)) < len(self.parts):
            raise _checks.invalid("parts", "a list of different parts", self.parts)
        parts = tuple(_checks.choice("parts", part, _times.PARTS) for part in self.parts)
        object.__setattr__(self, "parts", parts)
        if self.format is not None:
            _times.layout(self.format)

    @property
    def raw(self) -> Raw:
        return Raw(tf.string)

    @property
    def field_names(self) -> list[str]:
        return [f"{self.name}.{part}" for part in self.parts]

    def read(self, block: Block) -> pa.StringArray:
        self._seconds(block)
        return super().read(block)

    def learner(self, owner: Learner | None) -> Learner:
        def combination(block: Block) -> np.ndarray:
            """One number for all the parts, since times that share those count as one value."""
            times = self._seconds(block)
            parts = (32**i * np.array(_times.part_of(times, p)) for i, p in enumerate(self.parts))
            return np.where(times < 0, np.nan, sum(parts))

        return SampleLearner(combination, self.learn, size=None)

    def layout(self, state: State) -> list[Layout]:
        return [Layout(1 + _times.PARTS[part]) for part in self.parts]

    def encode(self, state: State, x: tf.Tensor) -> Encoded:
        times = _times.parse(x, self.format)
        unreadable = tf.boolean_mask(x, times == _times.UNREADABLE)
        message = [f"Input {self.name} holds what is no timestamp:", unreadable]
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

    def describe(self, field: Field) -> str:
        return super().describe(field) + (f", dates as {self.format}" if self.format else "")

    @property
    def example(self) -> Any:
        return "2024-05-01 13:45:00"

    def _seconds(self, block: Block) -> np.ndarray:
        return _times.read(block, self.name, self.format)

    def _encode_seconds(self, seconds: tf.Tensor, first_row: int) -> Encoded:
        sizes = [layout.rows for layout in self.layout(State())]
        missing_rows = np.cumsum([first_row, *sizes[:-1]], dtype=np.int32)
        present = seconds[:, None] >= 0
        parts = tf.stack([_times.part_of(seconds, part) for part in self.parts], axis=1)
        ids = tf.where(present, 1 + tf.cast(parts, tf.int32), 0) + missing_rows
        return Encoded(ids, tf.ones_like(ids, tf.float32), tf.where(present, parts, int64(MISSING)))
