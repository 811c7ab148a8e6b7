"""A vector in each row."""

import dataclasses
from typing import Any

import tensorflow as tf

from tfctr.features.kinds._feature import Feature, Raw
from tfctr.features.kinds._field import MAX_SLOTS, Encoded, Field, Layout


@dataclasses.dataclass(frozen=True)
class Vector(Feature):
    """A column with a vector in each row, such as a pretrained embedding. Missing is all zeros.

    Args:
        name: The column: a list column, or text such as `[0.1, 0.2]`.
        size: The length of every vector.

    Examples:
        >>> feature = tfctr.Vector("image", size=2)
        >>> spec = tfctr.FeatureSpec([feature]).adapt({"image": [[0.5, 1.0]]})
        >>> spec.inputs()["values"].shape
        (None, 2)
    """

    size: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self._count("size", maximum=MAX_SLOTS)

    @property
    def raw(self) -> Raw:
        return Raw(tf.float32, self.size)

    def layout(self, state: Any) -> list[Layout]:
        return [Layout(rows=self.size, slots=self.size, dense=True)]

    def encode(self, state: Any, x: tf.Tensor) -> Encoded:
        ids = tf.zeros_like(x, tf.int32) + tf.range(self.size)
        return Encoded(ids, tf.where(tf.math.is_finite(x), x, 0.0))

    def describe(self, field: Field) -> str:
        return f"{self.size} numbers"
