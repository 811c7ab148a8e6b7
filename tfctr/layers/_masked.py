"""What the layers that attend to a padded sequence share."""

from typing import Any

import keras
import tensorflow as tf


class MaskedLayer(keras.layers.Layer):
    """A layer that is given its `mask` as an argument, and passes none on."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def compute_mask(self, inputs: Any, previous_mask: Any) -> None:
        return None


def without_padding(x: tf.Tensor, mask: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
    """`[batch, n, d]` with zeros for whatever the padding held, and the mask as booleans."""
    mask = tf.ones(tf.shape(x)[:2], tf.bool) if mask is None else tf.cast(mask, tf.bool)
    return tf.where(mask[..., None], x, tf.zeros((), x.dtype)), mask


def masked_softmax(scores: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Over the last axis. It is 0 where the mask is false, even if that is everywhere."""
    weights = tf.nn.softmax(tf.where(mask, tf.cast(scores, tf.float32), -1e30))
    return tf.cast(tf.where(mask, weights, 0.0), scores.dtype)
