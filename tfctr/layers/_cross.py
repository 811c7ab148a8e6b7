"""The cross layer of DCN."""

from typing import Any

import keras
import tensorflow as tf

from tfctr.layers._cross_base import CrossBase, Shape


@keras.saving.register_keras_serializable("tfctr")
class CrossLayer(CrossBase):
    """One step of DCN's cross network: `x0 (x · w) + b + x`, where `w` and `b` are vectors.

    Call it as `layer(x0, x)`, or `layer(x0)` for the first step. Both inputs and the output are
    `[batch, ..., width]`.

    Args:
        kernel_initializer: For `w`.
        kernel_regularizer: For `w`.

    Examples:
        >>> x0 = keras.Input((6,))
        >>> tfctr.layers.CrossLayer()(x0, tfctr.layers.CrossLayer()(x0)).shape
        (None, 6)

    Reference:
        Wang et al. 2017, "Deep & Cross Network for Ad Click Predictions", arXiv:1708.05123.
    """

    def __init__(
        self,
        *,
        kernel_initializer: Any = "glorot_uniform",
        kernel_regularizer: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            kernel_initializer=kernel_initializer, kernel_regularizer=kernel_regularizer, **kwargs
        )

    def build(self, x0_shape: Shape, x_shape: Shape | None = None) -> None:
        width = self._width(x0_shape, x_shape)
        self.kernel = self._add_kernel("kernel", width, 1)
        self.bias = self.add_weight(name="bias", shape=(width,), initializer="zeros")

    def call(self, x0: tf.Tensor, x: tf.Tensor | None = None) -> tf.Tensor:
        x = x0 if x is None else x
        return x0 * tf.matmul(x, self.kernel) + self.bias + x
