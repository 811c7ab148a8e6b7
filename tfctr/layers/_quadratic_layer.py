"""The layer of QNN."""

from typing import Any

import keras
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.layers._mlp import MLP


@keras.saving.register_keras_serializable("tfctr")
class QuadraticLayer(keras.layers.Layer):
    """Multiplies a vector by functions of itself: `x + x ⊙ Σ_r dropout(relu(norm(x W_r)))`.

    It maps `[batch, width]` to the same shape.

    Args:
        num_terms: How many `W_r`.
        projection_dim: If given, all `W_r` start with one projection to this width.
        batch_norm: Whether there is a `norm`. Otherwise there is a bias.
        dropout: The rate of dropout.

    Examples:
        >>> tfctr.layers.QuadraticLayer(3)(keras.Input((6,))).shape
        (None, 6)

    Reference:
        Li et al. 2025, "Revisiting Feature Interactions from the Perspective of Quadratic Neural
        Networks for Click-through Rate Prediction".
    """

    def __init__(
        self,
        num_terms: int = 2,
        projection_dim: int | None = None,
        *,
        batch_norm: bool = True,
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.num_terms = _checks.integer("num_terms", num_terms)
        self.projection_dim = _checks.optional_integer("projection_dim", projection_dim)
        self.batch_norm = batch_norm
        self.dropout = _checks.number("dropout", dropout, below=1)
        self.input_spec = keras.InputSpec(ndim=2)

    def build(self, input_shape: Any) -> None:
        width, rank = input_shape[1], self.projection_dim
        self.projection = rank and self.add_weight(
            (width, rank), "glorot_uniform", name="projection"
        )
        options: dict[str, Any] = {"batch_norm": self.batch_norm, "dropout": self.dropout}
        self.terms = [
            MLP([width], dtype=self.dtype_policy, **options) for _ in range(self.num_terms)
        ]
        for term in self.terms:
            term.build((None, rank or width))

    def call(self, x: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        z = x @ self.projection if self.projection_dim else x
        return x + x * tf.add_n([term(z, training=training) for term in self.terms])

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "num_terms": self.num_terms,
            "projection_dim": self.projection_dim,
            "batch_norm": self.batch_norm,
            "dropout": self.dropout,
        }
