"""Where bucketed numbers stand in their order."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfctr.features import FeatureSpec
from tfctr.layers._cross_base import Shape
from tfctr.layers._sharing import Sharing
from tfctr.layers._spec_layer import Batch, SpecLayer


@keras.saving.register_keras_serializable("tfctr")
class BucketRanks(SpecLayer):
    """Gives a network the order of a number's buckets, which their embeddings do not know.

        rank = √12 ((bucket + ½) / buckets − ½), or 0 if the number is missing

    It maps a batch to `[batch, k]`, for the `k` bucketed numbers of its spec.

    Args:
        spec: An adapted spec.

    Examples:
        >>> spec = tfctr.FeatureSpec.infer({"site": ["a", "b"], "price": [0.5, 2.5]})
        >>> tfctr.layers.BucketRanks(spec)(spec.inputs()).shape
        (None, 1)
    """

    def __init__(self, spec: FeatureSpec, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        fields = [field for field in spec.fields if field.layout.ordered]
        self._slots = np.array([field.slots[0] for field in fields], np.int32)
        self._first = np.array([field.value_rows.start for field in fields], np.int64)
        self._buckets = np.array([field.num_values for field in fields], np.float32)

    def call(self, inputs: Batch) -> tf.Tensor:
        ids = tf.cast(tf.gather(inputs["ids"], self._slots, axis=1), tf.int64)
        bucket = tf.cast(ids - self._first, tf.float32)
        rank = 12**0.5 * ((bucket + 0.5) / self._buckets - 0.5)
        return tf.cast(tf.where(bucket < 0, 0.0, rank), self.compute_dtype)

    def call_sharing(self, sharing: Sharing, inputs: Batch) -> tf.Tensor:
        return sharing.mark(self.call(inputs), sharing.shared(inputs["ids"])[self._slots])

    def compute_output_shape(self, input_shape: dict[str, Shape]) -> Shape:
        return input_shape["ids"][0], len(self._slots)
