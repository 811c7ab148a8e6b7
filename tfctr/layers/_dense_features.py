"""The continuous features, as they are."""

from typing import Any

import keras
import tensorflow as tf

from tfctr.features._spec import FeatureSpec
from tfctr.layers._cross_base import Shape
from tfctr.layers._sharing import Sharing
from tfctr.layers._spec_layer import Batch, SpecLayer


@keras.saving.register_keras_serializable("tfctr")
class DenseFeatures(SpecLayer):
    """Picks the continuous numbers and the vectors out of a batch, as `[batch, k]`, for `x_0`.

    They come in the order of the fields, scaled as the spec says. A missing number is 0, which
    after scaling is the median. They stay float32 under mixed precision.

    Args:
        spec: An adapted spec.

    Examples:
        >>> spec = tfctr.FeatureSpec([tfctr.Vector("image", 2)]).adapt({"image": [[0.5, 1.0]]})
        >>> tfctr.layers.DenseFeatures(spec)(spec.inputs()).shape
        (None, 2)
    """

    def __init__(self, spec: FeatureSpec, **kwargs: Any) -> None:
        super().__init__(spec, **{"dtype": "float32", **kwargs})
        dense = [field for field in spec.fields if field.is_dense]
        self._slots = tuple(slot for field in dense for slot in field.slots)
        self._rows = tuple(row for field in dense for row in field.rows[-len(field.slots) :])

    def call(self, inputs: Batch) -> tf.Tensor:
        slots = tf.constant(self._slots, tf.int32)
        x = tf.gather(inputs["values"], slots, axis=1)
        present = tf.cast(tf.gather(inputs["ids"], slots, axis=1), tf.int64) == self._rows
        return tf.where(present, x, tf.zeros_like(x))

    def call_sharing(self, sharing: Sharing, inputs: Batch) -> tf.Tensor:
        return sharing.mark(self.call(inputs), sharing.shared(inputs["values"])[list(self._slots)])

    def compute_output_shape(self, input_shape: dict[str, Shape]) -> Shape:
        return input_shape["ids"][0], len(self._slots)
