"""What the two cross layers share."""

from typing import Any

import keras

Shape = tuple[int | None, ...]


class CrossBase(keras.layers.Layer):
    """Handles the options and the shapes of a layer that maps `(x0, x)` to the next `x`."""

    def __init__(self, *, kernel_initializer: Any, kernel_regularizer: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)

    def _width(self, x0_shape: Shape, x_shape: Shape | None) -> int:
        width = x0_shape[-1] if len(x0_shape) > 1 else None
        if width is None or (x_shape is not None and tuple(x_shape[1:]) != tuple(x0_shape[1:])):
            raise ValueError(
                f"{type(self).__name__} expects `x0` and `x` of one shape, [batch, ..., width]. "
                f"Received: x0.shape={x0_shape}, x.shape={x_shape}"
            )
        return width

    def _add_kernel(self, name: str, *shape: int) -> keras.Variable:
        # An unseeded initializer repeats its numbers, unless it is cloned.
        initializer = keras.initializers.get(keras.initializers.serialize(self.kernel_initializer))
        return self.add_weight(
            name=name, shape=shape, initializer=initializer, regularizer=self.kernel_regularizer
        )

    def compute_output_shape(self, x0_shape: Shape, x_shape: Shape | None = None) -> Shape:
        return x0_shape

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "kernel_initializer": keras.initializers.serialize(self.kernel_initializer),
            "kernel_regularizer": keras.regularizers.serialize(self.kernel_regularizer),
        }
