"""The cross layer of DCN-V2."""

import operator
from collections.abc import Callable
from typing import Any, Literal

import keras
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.layers._cross_base import CrossBase, Shape
from tfctr.layers._sharing import Sharing

Gate = Literal["softmax", "sigmoid", "constant"]


@keras.saving.register_keras_serializable("tfctr")
class CrossLayerV2(CrossBase):
    """One step of DCN-V2's cross network, which raises the degree of the interactions by one.

        full rank   x0 ⊙ (x W + b) + x                         weights [W, b]
        low rank    x0 ⊙ (x U V + b) + x                       weights [U, V, b]
        mixture     Σ_k G_k(x) x0 ⊙ (x U_k V_k + b) + x        weights [U, V, b, gate]

    With `expert_activation=g`, `x U_k` becomes `g(g(x U_k) C_k)`, and `C` follows the weights
    above. The first two forms lay their weights out as `tfrs.layers.dcn.Cross` does.

    Call it as `layer(x0, x)`, or `layer(x0)` for the first step. Both inputs and the output are
    `[batch, ..., width]`.

    Args:
        projection_dim: The rank of each expert, or None for one full matrix.
        num_experts: How many low-rank experts to mix.
        expert_activation: The `g` of non-linear experts; the paper's is `"tanh"`.
        gate: How `G` weighs the experts: a softmax or a sigmoid of a linear map of `x`, or 1.
        kernel_initializer: For every weight but `b`.
        kernel_regularizer: For every weight but `b`.

    Examples:
        >>> x = x0 = keras.Input((12,))
        >>> for _ in range(3):
        ...     x = tfctr.layers.CrossLayerV2(projection_dim=4, num_experts=2)(x0, x)
        >>> x.shape
        (None, 12)

    Reference:
        Wang et al. 2021, "DCN V2", arXiv:2008.13535.
    """

    def __init__(
        self,
        projection_dim: int | None = None,
        num_experts: int = 1,
        *,
        expert_activation: Any = None,
        gate: Gate = "softmax",
        kernel_initializer: Any = "glorot_uniform",
        kernel_regularizer: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            kernel_initializer=kernel_initializer, kernel_regularizer=kernel_regularizer, **kwargs
        )
        self.projection_dim = _checks.optional_integer("projection_dim", projection_dim)
        self.num_experts = _checks.integer("num_experts", num_experts)
        self.expert_activation = expert_activation and keras.activations.get(expert_activation)
        self.gate = _checks.choice("gate", gate, ("softmax", "sigmoid", "constant"))
        if projection_dim is None and (num_experts > 1 or expert_activation):
            expected = "the rank of the experts, given `num_experts` or `expert_activation`"
            raise _checks.invalid("projection_dim", expected, projection_dim)

    def build(self, x0_shape: Shape, x_shape: Shape | None = None) -> None:
        width, experts, rank = self._width(x0_shape, x_shape), self.num_experts, self.projection_dim
        if rank is None:
            self.kernel = self._add_kernel("kernel", width, width)
        else:  # The experts lie side by side, so that two matrix products serve them all.
            self.u = self._add_kernel("u", width, experts * rank)
            self.v = self._add_kernel("v", experts * rank, width)
        self.bias = self.add_weight(name="bias", shape=(width,), initializer="zeros")
        if experts > 1 and self.gate != "constant":
            self.gate_kernel = self._add_kernel("gate", width, experts)
        if rank and self.expert_activation:
            self.c = self._add_kernel("c", experts, rank, rank)

    def call(self, x0: tf.Tensor, x: tf.Tensor | None = None) -> tf.Tensor:
        return self._cross(x0, x0 if x is None else x, operator.matmul)

    def call_sharing(
        self, sharing: Sharing, x0: tf.Tensor, x: tf.Tensor | None = None
    ) -> tf.Tensor:
        return self._cross(x0, x0 if x is None else x, sharing.matmul)

    def _cross(self, x0: tf.Tensor, x: tf.Tensor, matmul: Callable[..., tf.Tensor]) -> tf.Tensor:
        if self.projection_dim is None:
            return x0 * (matmul(x, self.kernel) + self.bias) + x
        h = self._experts(matmul(x, self.u))
        if self.num_experts == 1 or self.gate == "constant":
            return x0 * (h @ self.v + self.bias * self.num_experts) + x
        gates = keras.activations.get(self.gate)(matmul(x, self.gate_kernel))
        h = h * tf.repeat(gates, self.projection_dim, axis=-1)
        return x0 * (h @ self.v + tf.reduce_sum(gates, -1, True) * self.bias) + x

    def _experts(self, h: tf.Tensor) -> tf.Tensor:
        if not (g := self.expert_activation):
            return h
        apart = tf.reshape(g(h), [-1, self.num_experts, self.projection_dim])
        return g(tf.reshape(tf.einsum("bkr,krs->bks", apart, self.c), tf.shape(h)))

    def get_config(self) -> dict[str, Any]:
        activation = self.expert_activation
        return {
            **super().get_config(),
            "projection_dim": self.projection_dim,
            "num_experts": self.num_experts,
            "expert_activation": activation and keras.activations.serialize(activation),
            "gate": self.gate,
        }
