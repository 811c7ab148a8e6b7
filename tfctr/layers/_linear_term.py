"""The first-order term."""

from typing import Any

import keras
import tensorflow as tf

from tfctr.features._spec import FeatureSpec
from tfctr.layers._cross_base import Shape
from tfctr.layers._spec_layer import Batch, SpecLayer, checked_spec
from tfctr.layers._table import Table


@keras.saving.register_keras_serializable("tfctr")
class LinearTerm(SpecLayer, Table):
    """The first-order term of a linear model or an FM, `Σ_i w_i x_i`, with no bias.

    It maps a batch to `[batch, 1]`. It computes in float32 under mixed precision, which would
    round `x`.

    Args:
        spec: An adapted spec.
        initializer: For `w`.
        l2: Adds `l2 · Σ w²` to the training loss.

    Examples:
        >>> spec = tfctr.FeatureSpec.infer({"site": ["a", "b"], "price": [0.5, 2.5]})
        >>> tfctr.layers.LinearTerm(spec)(spec.inputs()).shape
        (None, 1)
    """

    def __init__(
        self, spec: FeatureSpec, *, initializer: Any = "zeros", l2: float = 0.0, **kwargs: Any
    ) -> None:
        rows = checked_spec(spec).num_embeddings
        kwargs.setdefault("dtype", "float32")
        super().__init__(spec, rows, 1, initializer=initializer, l2=l2, **kwargs)

    def call(self, inputs: Batch, training: bool | None = None) -> tf.Tensor:
        w = self.lookup(self._ids(inputs, training), training)[..., 0]
        return tf.reduce_sum(w * inputs["values"], axis=1, keepdims=True)

    def compute_output_shape(self, input_shape: dict[str, Shape]) -> Shape:
        return input_shape["ids"][0], 1
