"""The attention of DIN."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.layers._cross_base import Shape
from tfctr.layers._masked import MaskedLayer, masked_softmax, without_padding
from tfctr.layers._mlp import MLP, checked_units
from tfctr.layers._sharing import Sharing


@keras.saving.register_keras_serializable("tfctr")
class TargetAttention(MaskedLayer):
    """Sums a history's items `k_j`, each weighted by how it bears on the candidate `q`.

        s_j = MLP([q, k_j, q − k_j, q ⊙ k_j]) · w
        out = Σ_j softmax(s)_j k_j

    `layer(query, items, mask)` maps `[batch, d]`, `[batch, n, d]` and `[batch, n]` to `[batch, d]`.
    Items whose mask is false count for nothing, and a history without any gives zeros. As the first
    layer is linear, `q − k_j` needs no weights of its own, and the four are never joined.

    Args:
        hidden_units: The widths of the MLP's layers.
        activation: Their activation.
        softmax: If False, the weights are `s` itself, as in the paper.
        recency: Whether `s_j` has a learnt term for each place, counted from the last.

    Examples:
        >>> query, items, mask = np.ones((1, 2)), np.ones((1, 3, 2)), np.zeros((1, 3), bool)
        >>> tfctr.layers.TargetAttention()(query, items, mask).numpy().tolist()
        [[0.0, 0.0]]

    Reference:
        Zhou et al. 2018, "Deep Interest Network", arXiv:1706.06978, equation 3.
    """

    def __init__(
        self,
        hidden_units: Sequence[int] = (16,),
        activation: Any = "relu",
        *,
        softmax: bool = True,
        recency: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.hidden_units = checked_units("hidden_units", hidden_units)
        if not self.hidden_units:
            raise _checks.invalid("hidden_units", "at least one width", hidden_units)
        self.activation = keras.activations.get(activation)
        self.softmax, self.recency = softmax, recency
        self.deeper = MLP(self.hidden_units[1:], activation, dtype=self.dtype_policy)

    def build(self, query_shape: Shape, items_shape: Shape) -> None:
        if len(query_shape) != 2 or len(items_shape) != 3 or query_shape[1] != items_shape[2]:
            raise ValueError(
                "TargetAttention expects `query` as [batch, d] and `items` as [batch, n, d]. "
                f"Received: query.shape={query_shape}, items.shape={items_shape}"
            )
        shape = query_shape[1], self.hidden_units[0]
        self.query_kernel = self.add_weight(shape, "glorot_uniform", name="query_kernel")
        self.item_kernel = self.add_weight(shape, "glorot_uniform", name="item_kernel")
        self.product_kernel = self.add_weight(shape, "glorot_uniform", name="product_kernel")
        self.bias = self.add_weight(shape[1:], "zeros", name="bias")
        self.w = self.add_weight((self.hidden_units[-1], 1), "glorot_uniform", name="w")
        self.places = (
            self.add_weight(items_shape[1:2], self._ages, name="places") if self.recency else 0
        )
        self.deeper.build((None, None, shape[1]))

    def call(self, query: tf.Tensor, items: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
        items, mask = without_padding(items, mask)
        return (self.attention(query, items, mask)[:, None] @ items)[:, 0]

    def attention(self, query: tf.Tensor, items: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        """The weight of each item, `[batch, n]`."""
        kernels = self.item_kernel + query[:, :, None] * self.product_kernel  # [batch, d, units]
        hidden = items @ kernels + (query @ self.query_kernel + self.bias)[:, None]
        return self._weights(hidden, mask)

    def call_sharing(
        self, sharing: Sharing, query: tf.Tensor, items: tf.Tensor, mask: tf.Tensor | None = None
    ) -> tf.Tensor:
        if not all(sharing.shared(x).all() for x in (items, mask) if x is not None):
            return self.call(query, items, mask)
        once = None if mask is None else sharing.first(mask)
        items, mask = without_padding(sharing.first(items), once)
        (n, d), units = items.shape[1:], self.hidden_units[0]
        # For each context, one matrix takes `[q, 1]` to the first layer of all its items.
        products = tf.transpose(items, [0, 2, 1])[..., None] * self.product_kernel[:, None]
        constants = (items @ self.item_kernel + self.bias)[:, None]
        kernels = tf.concat([products + self.query_kernel[:, None], constants], axis=1)
        queries = tf.reshape(
            tf.pad(query, [[0, 0], [0, 1]], constant_values=1), [-1, sharing.n, d + 1]
        )
        hidden = queries @ tf.reshape(kernels, [-1, d + 1, n * units])
        weights = self._weights(tf.reshape(hidden, [-1, sharing.n, n, units]), mask[:, None])
        return tf.reshape(weights @ items, [-1, d])

    def _ages(self, shape: tuple[int], dtype: Any) -> tf.Tensor:
        """Under a softmax, the `k`-th newest item starts with a weight of `1/k`."""
        return -tf.math.log(tf.range(shape[0], 0, -1, dtype=dtype)) * float(self.softmax)

    def _weights(self, hidden: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        last = tf.reshape(self.deeper(self.activation(hidden)), [-1, self.hidden_units[-1]])
        scores = tf.reshape(last @ self.w, tf.shape(hidden)[:-1]) + self.places
        return masked_softmax(scores, mask) if self.softmax else scores

    def compute_output_shape(self, query_shape: Shape, items_shape: Shape) -> Shape:
        return query_shape

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "hidden_units": self.hidden_units,
            "activation": keras.activations.serialize(self.activation),
            "softmax": self.softmax,
            "recency": self.recency,
        }
