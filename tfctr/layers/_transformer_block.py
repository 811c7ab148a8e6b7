"""The transformer block of BST."""

from typing import Any

import keras
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.layers._cross_base import Shape
from tfctr.layers._masked import MaskedLayer, without_padding
from tfctr.layers._self_attention import SelfAttention


@keras.saving.register_keras_serializable("tfctr")
class TransformerBlock(MaskedLayer):
    """Self-attention and a feed-forward network, each with a residual, over a padded sequence.

        x   = x + P
        y   = x + SelfAttention(norm(x)) W_o
        out = y + leaky_relu(norm(y) W_1 + b_1) W_2 + b_2

    `layer(x, mask)` maps `[batch, n, d]` and `[batch, n]` to `[batch, n, d]`. Vectors whose mask is
    false count for nothing, and come out as zeros. The layer norms come before each step, where
    the paper has them after it.

    Args:
        num_heads: The heads, which divide `d` among them.
        hidden_units: The width of the feed-forward network; by default `2 d`.
        positions: Whether there is a `P`, a learnt vector for each of the `n` places.
        last_only: Computes only the last vector's result, `[batch, 1, d]`, at a cost linear in `n`.

    Examples:
        >>> tfctr.layers.TransformerBlock(positions=True)(keras.Input((5, 8))).shape
        (None, 5, 8)

    Reference:
        Chen et al. 2019, "Behavior Sequence Transformer", arXiv:1905.06874, equations 1 to 5.
    """

    def __init__(
        self,
        num_heads: int = 2,
        hidden_units: int | None = None,
        *,
        positions: bool = False,
        last_only: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.num_heads = _checks.integer("num_heads", num_heads)
        self.hidden_units = _checks.optional_integer("hidden_units", hidden_units)
        self.positions, self.last_only = positions, last_only
        self.input_spec = keras.InputSpec(ndim=3)

    def build(self, x_shape: Any) -> None:
        d, same = x_shape[2], {"dtype": self.dtype_policy}
        head_dim, units = -(-d // self.num_heads), self.hidden_units or 2 * d
        self.p = self.add_weight(x_shape[1:], "zeros", name="positions") if self.positions else 0
        self.attention = SelfAttention(self.num_heads, head_dim, last_only=self.last_only, **same)
        self.merge = keras.layers.Dense(d, use_bias=False, **same)
        self.widen = keras.layers.Dense(units, "leaky_relu", **same)
        self.narrow = keras.layers.Dense(d, **same)
        self.norms = [keras.layers.LayerNormalization(**same) for _ in range(2)]
        for layer in self.attention, self.widen, *self.norms:
            layer.build(x_shape)
        self.merge.build(self.attention.compute_output_shape(x_shape))
        self.narrow.build((None, None, units))

    def call(self, x: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
        x, mask = without_padding(x + self.p, mask)
        kept = slice(-1 if self.last_only else 0, None)
        y = x[:, kept] + self.merge(self.attention(self.norms[0](x), mask))
        y += self.narrow(self.widen(self.norms[1](y)))
        return without_padding(y, mask[:, kept])[0]

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape[0], 1 if self.last_only else x_shape[1], x_shape[2]

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "num_heads": self.num_heads,
            "hidden_units": self.hidden_units,
            "positions": self.positions,
            "last_only": self.last_only,
        }
