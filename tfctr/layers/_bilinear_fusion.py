"""The last layer of FinalMLP."""

from typing import Any

import keras
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.layers._cross_base import Shape


@keras.saving.register_keras_serializable("tfctr")
class BilinearFusion(keras.layers.Layer):
    """Makes one number of two vectors: `x · u + y · v + Σ_h x_hᵀ W_h y_h`.

    `x_h` and `y_h` are the `h`-th of `num_heads` equal parts. `layer([x, y])` maps `[batch, m]` and
    `[batch, n]` to `[batch, 1]`.

    Args:
        num_heads: It must divide both widths. More heads make fewer weights.

    Examples:
        >>> tfctr.layers.BilinearFusion(2)([keras.Input((6,)), keras.Input((4,))]).shape
        (None, 1)

    Reference:
        Mao et al. 2023, "FinalMLP", arXiv:2304.00902.
    """

    def __init__(self, num_heads: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_heads = _checks.integer("num_heads", num_heads)

    def build(self, input_shape: Any) -> None:
        m, n, heads = input_shape[0][1], input_shape[1][1], self.num_heads
        if m % heads or n % heads:
            raise _checks.invalid("num_heads", f"a divisor of the widths {m} and {n}", heads)
        self.u = self.add_weight((m, 1), "glorot_uniform", name="u")
        self.v = self.add_weight((n, 1), "glorot_uniform", name="v")
        self.w = self.add_weight((heads, m // heads, n // heads), "zeros", name="w")

    def call(self, inputs: list[tf.Tensor]) -> tf.Tensor:
        x, y = inputs
        x_w = tf.einsum("bhm,hmn->bhn", tf.reshape(x, [-1, *self.w.shape[:2]]), self.w)
        bilinear = tf.reduce_sum(tf.reshape(x_w, tf.shape(y)) * y, axis=1, keepdims=True)
        return x @ self.u + y @ self.v + bilinear

    def compute_output_shape(self, input_shape: list[Shape]) -> Shape:
        return input_shape[0][0], 1

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "num_heads": self.num_heads}
