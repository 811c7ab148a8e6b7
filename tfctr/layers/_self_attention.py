"""Multi-head self-attention."""

from typing import Any

import keras
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.layers._cross_base import Shape
from tfctr.layers._masked import MaskedLayer, masked_softmax, without_padding


@keras.saving.register_keras_serializable("tfctr")
class SelfAttention(MaskedLayer):
    """Lets each of `n` vectors, such as fields or a history's items, gather from all of them.

        head_h = softmax((x Q_h) (x K_h)ᵀ / √head_dim) x V_h

    `layer(x, mask)` maps `[batch, n, d]` to the heads, joined: `[batch, n, num_heads · head_dim]`.
    Nothing is gathered from a vector whose mask is false.

    Args:
        num_heads: How many heads.
        head_dim: The width of each.
        last_only: Computes only the last vector's result, at a cost linear in `n`.

    Examples:
        >>> tfctr.layers.SelfAttention(2, 8)(keras.Input((5, 4))).shape
        (None, 5, 16)

    Reference:
        Vaswani et al. 2017, "Attention Is All You Need", arXiv:1706.03762, equation 1.
    """

    def __init__(
        self, num_heads: int, head_dim: int, *, last_only: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.num_heads = _checks.integer("num_heads", num_heads)
        self.head_dim = _checks.integer("head_dim", head_dim)
        self.last_only = last_only
        self.input_spec = keras.InputSpec(ndim=3)

    def build(self, x_shape: Shape) -> None:
        shape = x_shape[2], self.num_heads * self.head_dim
        self.q, self.k, self.v = (self.add_weight(shape, "glorot_uniform", name=x) for x in "qkv")

    def call(self, x: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
        x, mask = without_padding(x, mask)
        q, k, v = (
            tf.reshape(w, [-1, self.num_heads, self.head_dim]) for w in (self.q, self.k, self.v)
        )
        asking = x[:, -1:] if self.last_only else x
        # In this order, the vectors that are gathered from need no projections.
        queries = tf.einsum("bid,dhf->bihf", asking, tf.einsum("dhe,fhe->dhf", q, k))
        scores = tf.einsum("bihf,bjf->bihj", queries / self.head_dim**0.5, x)
        gathered = tf.einsum("bihj,bjd->bihd", masked_softmax(scores, mask[:, None, None]), x)
        heads = tf.einsum("bihd,dhe->bihe", gathered, v)
        return tf.reshape(heads, [tf.shape(x)[0], tf.shape(asking)[1], self.q.shape[1]])

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape[0], 1 if self.last_only else x_shape[1], self.num_heads * self.head_dim

    def get_config(self) -> dict[str, Any]:
        options = {"num_heads": self.num_heads, "head_dim": self.head_dim}
        return {**super().get_config(), **options, "last_only": self.last_only}
