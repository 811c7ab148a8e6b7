"""The pair term of a factorization machine."""

from typing import Any

import keras
import tensorflow as tf

from tfctr.layers._cross_base import Shape


@keras.saving.register_keras_serializable("tfctr")
class FMInteraction(keras.layers.Layer):
    """Sums the inner products of all pairs of vectors, in time linear in their number.

        Σ_{i<j} ⟨v_i, v_j⟩ = ½ Σ_k [(Σ_i v_ik)² − Σ_i v_ik²]

    It maps `[batch, f, d]` to `[batch, 1]`.

    Args:
        keep_dim: Leaves out the sum over `k`, and returns `[batch, d]`.

    Examples:
        >>> float(tfctr.layers.FMInteraction()(np.array([[[1.0], [2.0], [3.0]]]))[0, 0])
        11.0

    Reference:
        Rendle 2010, "Factorization Machines".
    """

    def __init__(self, *, keep_dim: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.autocast = False  # In half precision, the squares would overflow or cancel.
        self.keep_dim = keep_dim
        self.input_spec = keras.InputSpec(ndim=3)

    def call(self, v: tf.Tensor) -> tf.Tensor:
        v = tf.cast(v, self.variable_dtype)
        pairs = 0.5 * (tf.square(tf.reduce_sum(v, axis=1)) - tf.reduce_sum(tf.square(v), axis=1))
        pairs = pairs if self.keep_dim else tf.reduce_sum(pairs, axis=1, keepdims=True)
        return tf.cast(pairs, self.compute_dtype)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape[0], input_shape[2] if self.keep_dim else 1

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "keep_dim": self.keep_dim}
