"""The gate of a mixture of experts."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from tfctr.layers._cross_base import Shape
from tfctr.layers._sharing import Sharing


@keras.saving.register_keras_serializable("tfctr")
class ExpertGate(keras.layers.Layer):
    """Mixes the outputs of experts by what a row holds: `Σ_k softmax(x W)_k e_k`.

    `layer(x, experts)` maps `[batch, width]` and a list of `[batch, units]` to `[batch, units]`.

    Examples:
        >>> x = keras.Input((6,))
        >>> tfctr.layers.ExpertGate()(x, [keras.layers.Dense(4)(x) for _ in range(3)]).shape
        (None, 4)

    Reference:
        Ma et al. 2018, "Modeling Task Relationships in Multi-task Learning with Multi-gate
        Mixture-of-Experts", equations 7 and 8.
    """

    def build(self, x_shape: Shape, experts_shape: Sequence[Shape]) -> None:
        self.kernel = self.add_weight((x_shape[1], len(experts_shape)), "zeros", name="kernel")

    def call(self, x: tf.Tensor, experts: Sequence[tf.Tensor]) -> tf.Tensor:
        return _mixed(x @ self.kernel, experts)

    def call_sharing(
        self, sharing: Sharing, x: tf.Tensor, experts: Sequence[tf.Tensor]
    ) -> tf.Tensor:
        return _mixed(sharing.matmul(x, self.kernel), experts)

    def compute_output_shape(self, x_shape: Shape, experts_shape: Sequence[Shape]) -> Shape:
        return experts_shape[0]


def _mixed(logits: tf.Tensor, experts: Sequence[tf.Tensor]) -> tf.Tensor:
    gates = tf.nn.softmax(logits)
    return tf.add_n([gates[:, k : k + 1] * expert for k, expert in enumerate(experts)])
