"""Takes a sequence's items out of the embeddings."""

from typing import Any

import keras
import tensorflow as tf

from tfctr.layers._cross_base import Shape
from tfctr.layers._sharing import Sharing


@keras.saving.register_keras_serializable("tfctr")
class SequenceItems(keras.layers.Layer):
    """The layer behind `FieldEmbedding.sequence`. It undoes the weights that pooling gives items.

    Args:
        start: The sequence's first slot.
        stop: The slot after its last.
        missing_row: The id of padding, and of a blank item.
    """

    def __init__(self, start: int, stop: int, missing_row: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.autocast = False
        self.start, self.stop, self.missing_row = start, stop, missing_row

    def call(
        self, slots: tf.Tensor, ids: tf.Tensor, values: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        ids = tf.cast(ids, tf.int64)  # A GPU would send int32 to the host.
        slots, ids, values = (x[:, self.start : self.stop] for x in (slots, ids, values))
        mask = ids != self.missing_row
        scale = tf.math.divide_no_nan(tf.cast(mask, values.dtype), values)
        return slots * tf.cast(scale[..., None], slots.dtype), mask

    def call_sharing(self, sharing: Sharing, *inputs: tf.Tensor) -> tuple[tf.Tensor, ...]:
        shared = all(sharing.shared(x)[self.start : self.stop].all() for x in inputs)
        return tuple(sharing.mark(y, shared) for y in self.call(*inputs))

    def compute_output_spec(self, slots: Any, ids: Any, values: Any) -> tuple[Any, Any]:
        shape: Shape = slots.shape[0], self.stop - self.start
        items = keras.KerasTensor((*shape, slots.shape[2]), slots.dtype)
        return items, keras.KerasTensor(shape, "bool")

    def get_config(self) -> dict[str, Any]:
        options = {"start": self.start, "stop": self.stop, "missing_row": self.missing_row}
        return {**super().get_config(), **options}
