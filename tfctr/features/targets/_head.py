"""The last layer of every ready model."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

Shape = tuple[int | None, ...]


@keras.saving.register_keras_serializable("tfctr")
class Output(keras.layers.Layer):
    """Adds `[batch, 1]` terms and a bias, in float32, and makes the prediction of the sum.

    It starts from the mean label, so that no steps are spent on finding it.

    Args:
        binary: Whether the prediction is `sigmoid(offset + sum)`, or `offset + scale · sum`.
        offset: The logit of the click rate, or the mean label.
        scale: The deviation of the label.
    """

    def __init__(self, binary: bool, offset: float, scale: float, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.binary = binary
        self.offset = offset
        self.scale = scale

    def build(self, input_shape: Sequence[Shape]) -> None:
        self.bias = self.add_weight(name="bias", shape=(1,), initializer="zeros")

    def call(self, terms: Sequence[tf.Tensor]) -> tf.Tensor:
        total = tf.add_n(terms) + self.bias
        if self.binary:
            return keras.activations.sigmoid(self.offset + total)
        return self.offset + self.scale * total

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return input_shape[0]

    def get_config(self) -> dict[str, Any]:
        options = {"binary": self.binary, "offset": self.offset, "scale": self.scale}
        return {**super().get_config(), **options}
