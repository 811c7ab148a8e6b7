"""The interaction layer of DLRM."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf


@keras.saving.register_keras_serializable("tfctr")
class DotInteraction(keras.layers.Layer):
    """The inner product of each pair of vectors: `⟨v_0, v_1⟩, ⟨v_0, v_2⟩, …, ⟨v_1, v_2⟩, …`.

    It maps `[batch, f, d]` to `[batch, f (f − 1) / 2]`.

    Examples:
        >>> tfctr.layers.DotInteraction()(np.array([[[1.0], [2.0], [3.0]]])).numpy().tolist()
        [[2.0, 3.0, 6.0]]

    Reference:
        Naumov et al. 2019, "Deep Learning Recommendation Model", arXiv:1906.00091.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.input_spec = keras.InputSpec(ndim=3)

    def call(self, v: tf.Tensor) -> tf.Tensor:
        f = v.shape[1]
        products = tf.reshape(tf.matmul(v, v, transpose_b=True), [-1, f * f])
        return tf.gather(products, np.flatnonzero(~np.tri(f, dtype=bool)), axis=1)

    def compute_output_shape(self, input_shape: Any) -> tuple[int | None, int]:
        return input_shape[0], math.comb(input_shape[1], 2)
