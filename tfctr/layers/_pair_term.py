"""The second-order term of Poly2."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfctr._utils import _checks, _hashing
from tfctr.features._spec import FeatureSpec
from tfctr.layers._cross_base import Shape
from tfctr.layers._pairs import ALL, Pairs, Subset, take
from tfctr.layers._sharing import Sharing
from tfctr.layers._spec_layer import Batch, SpecLayer
from tfctr.layers._table import Table


@keras.saving.register_keras_serializable("tfctr")
class PairTerm(SpecLayer, Table):
    """The second-order term of Poly2, `Σ_{i<j} w_ij x_i x_j`, with a hashed weight for each pair.

    It maps a batch to `[batch, 1]`.

    Args:
        spec: An adapted spec.
        num_weights: How many weights the pairs are hashed to.
        key_slots: Keeps only the pairs that contain one of these columns of the batch's `ids`.
        initializer: For `w`.
        l2: Adds `l2 · Σ w²` to the training loss.

    Examples:
        >>> spec = tfctr.FeatureSpec.infer({"site": ["a", "b"], "price": [0.5, 2.5]})
        >>> tfctr.layers.PairTerm(spec, 1000)(spec.inputs()).shape
        (None, 1)
    """

    def __init__(
        self,
        spec: FeatureSpec,
        num_weights: int = 1_000_000,
        *,
        key_slots: Sequence[int] | None = None,
        initializer: Any = "zeros",
        l2: float = 0.0,
        **kwargs: Any,
    ) -> None:
        num_weights = _checks.integer("num_weights", num_weights)
        kwargs.setdefault("dtype", "float32")  # Half precision would round the inputs.
        super().__init__(spec, num_weights, 1, initializer=initializer, l2=l2, **kwargs)
        self.num_weights = num_weights
        slots = spec.fields[-1].slots.stop
        if key_slots is not None and not (len(key_slots) and set(key_slots) <= set(range(slots))):
            raise _checks.invalid("key_slots", f"some positions below {slots}, or None", key_slots)
        self.key_slots = None if key_slots is None else tuple(map(int, key_slots))
        self.pairs = Pairs(slots, self.key_slots)

    def call(self, inputs: Batch, training: bool | None = None) -> tf.Tensor:
        return tf.reduce_sum(self.terms(inputs, training), axis=1, keepdims=True)

    def call_sharing(self, sharing: Sharing, inputs: Batch) -> tf.Tensor:
        terms = self.terms(inputs, which=np.arange(len(self.pairs)))
        return tf.reduce_sum(terms, axis=1, keepdims=True)

    def terms(self, inputs: Batch, training: bool | None = None, which: Subset = ALL) -> tf.Tensor:
        """`w_ij x_i x_j` for each pair of slots, in row-major order."""
        x, pairs = tf.cast(inputs["values"], self.compute_dtype), self.pairs
        keys = pairs.keys(tf.cast(self._ids(inputs, training), tf.int64), which)
        w = self.pair_weights(keys, training)
        return w * take(x, pairs.left[which]) * take(x, pairs.right[which])

    def pair_weights(self, keys: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        """The weight for each key of a pair."""
        rows = tf.cast(_hashing.bucket(keys, self.num_weights), tf.int32)
        return self.lookup(rows, training)[..., 0]

    def compute_output_shape(self, input_shape: dict[str, Shape]) -> Shape:
        return input_shape["ids"][0], 1

    def get_config(self) -> dict[str, Any]:
        options = {"num_weights": self.num_weights, "key_slots": self.key_slots}
        return {**super().get_config(), **options}
