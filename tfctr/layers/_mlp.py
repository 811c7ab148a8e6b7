"""The multi-layer perceptron."""

from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.layers._cross_base import Shape
from tfctr.layers._sharing import Sharing


@keras.saving.register_keras_serializable("tfctr")
class MLP(keras.layers.Layer):
    """Layers of `dropout(activation(norm(x W)))`, from `[batch, ..., width]` to the last width.

    Args:
        hidden_units: The widths of the layers.
        activation: Their activation.
        batch_norm: Whether each is normalised before its activation. Otherwise it has a bias.
        dropout: The rate of dropout after each.

    Examples:
        >>> tfctr.layers.MLP([64, 32], dropout=0.2)(keras.Input((100,))).shape
        (None, 32)
    """

    def __init__(
        self,
        hidden_units: Sequence[int],
        activation: Any = "relu",
        *,
        batch_norm: bool = False,
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.hidden_units = checked_units("hidden_units", hidden_units)
        self.activation = keras.activations.get(activation)
        self.batch_norm = batch_norm
        self.dropout = _checks.number("dropout", dropout, below=1)
        self.layers = list(
            mlp_layers(self.hidden_units, activation, batch_norm, dropout, self.dtype_policy)
        )

    def build(self, input_shape: Shape) -> None:
        for layer in self.layers:
            layer.build(input_shape)
            input_shape = layer.compute_output_shape(input_shape)

    def call(self, x: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        for layer in self.layers:
            x = layer(x, training=training)
        return x

    def call_sharing(self, sharing: Sharing, x: tf.Tensor) -> tf.Tensor:
        for layer in self.layers:
            x = sharing.call(layer, x)
        return x

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "hidden_units": self.hidden_units,
            "activation": keras.activations.serialize(self.activation),
            "batch_norm": self.batch_norm,
            "dropout": self.dropout,
        }


def mlp_layers(
    hidden_units: Sequence[int],
    activation: Any,
    batch_norm: bool,
    dropout: float,
    dtype: Any,
    prefix: str = "",
) -> Iterator[keras.layers.Layer]:
    """An MLP's layers. Ready models hold them directly, which is how their files are laid out."""
    for i, units in enumerate(hidden_units):
        yield keras.layers.Dense(
            units, use_bias=not batch_norm, dtype=dtype, name=f"{prefix}hidden_{i}"
        )
        if batch_norm:
            # With Keras's 0.99, the averages would lag by many epochs of a small log.
            yield keras.layers.BatchNormalization(
                momentum=0.9, epsilon=1e-5, dtype=dtype, name=f"{prefix}norm_{i}"
            )
        yield keras.layers.Activation(activation, dtype=dtype, name=f"{prefix}activation_{i}")
        if dropout:
            yield keras.layers.Dropout(dropout, dtype=dtype, name=f"{prefix}dropout_{i}")


def checked_units(name: str, value: Any) -> tuple[int, ...]:
    if isinstance(value, str) or not np.iterable(value):
        raise _checks.invalid(name, "a list of layer widths, such as (256, 256)", value)
    return tuple(_checks.integer(name, units) for units in value)
