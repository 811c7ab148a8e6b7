"""The same networks as a user would write them today, in stock Keras and KerasRS.

Each maps a dict of `[batch]` integer ids, one for each field, to `[batch, 1]` probabilities.
"""

from collections.abc import Sequence

import keras
import keras_rs
import numpy as np
import tensorflow as tf
from keras import KerasTensor, layers, ops

from benchmarks import workload

Ids = dict[str, KerasTensor]


def inputs(dtype: str = "int32") -> Ids:
    return {name: keras.Input((), dtype=dtype, name=name) for name in workload.NAMES}


def dcn_v2(ids: Ids, sizes: Sequence[int]) -> KerasTensor:
    return dcn_v2_dense_layers(layers.Concatenate()(_embed(ids, sizes, workload.WIDTH)))


def dcn_v2_dense_layers(x0: KerasTensor) -> KerasTensor:
    x = x0
    for _ in range(workload.CROSS_LAYERS):
        x = keras_rs.layers.FeatureCross()(x0, x)
    return layers.Dense(1, "sigmoid")(layers.Concatenate()([x, _mlp(x0, workload.DEEP)]))


def fm(ids: Ids, sizes: Sequence[int], deep: bool = False) -> KerasTensor:
    v = ops.stack(_embed(ids, sizes, workload.WIDTH), axis=1)
    pairs = ops.square(ops.sum(v, axis=1)) - ops.sum(ops.square(v), axis=1)
    logit = layers.Add()(_embed(ids, sizes, 1)) + 0.5 * ops.sum(pairs, axis=1, keepdims=True)
    if deep:
        logit += layers.Dense(1)(_mlp(layers.Flatten()(v), workload.DEEP))
    return layers.Activation("sigmoid")(logit)


def memonet(
    ids: Ids, sizes: Sequence[int], codewords: int = 1_000_000, attentive: bool = False
) -> KerasTensor:
    v = ops.stack(_embed(ids, sizes, workload.MEMO_WIDTH), axis=1)
    memory = LiteralHCNet(codewords, attentive)(ops.stack(list(ids.values()), axis=1), v)
    x = layers.Flatten()(layers.Concatenate(axis=1)([v, memory]))
    return layers.Dense(1, "sigmoid")(_mlp(x, workload.MEMO_DEEP))


class LiteralHCNet(layers.Layer):
    """The paper, step by step: string ids, a vector for each pair, and then the weighted sums."""

    def __init__(self, codewords: int, attentive: bool) -> None:
        super().__init__()
        f, d = len(workload.NAMES), workload.MEMO_WIDTH
        self.codewords = codewords
        self.codebook = layers.Embedding(codewords, d)
        self.restore = layers.Dense(d, use_bias=False)
        self.masking = _two_layers(2 * d, workload.HASHES * d) if attentive else None
        self.shrink = _two_layers(workload.SHRINK_UNITS, f * (f - 1))

    def call(self, ids: tf.Tensor, v: tf.Tensor) -> tf.Tensor:
        _, f, d = v.shape
        i, j = np.triu_indices(f, 1)
        features = tf.constant([f"{k}:" for k in range(f)]) + tf.strings.as_string(ids)
        pairs = tf.strings.join([tf.gather(features, side, axis=1) for side in (i, j)], "_")
        addresses = [
            tf.strings.to_hash_bucket_strong(pairs, self.codewords, [h + 1, h + 2])
            for h in range(workload.HASHES)
        ]
        e = tf.reshape(self.codebook(tf.stack(addresses, -1)), [-1, len(i), workload.HASHES * d])
        if self.masking:
            e *= self.masking(tf.concat([tf.gather(v, side, axis=1) for side in (i, j)], -1))

        pair_of = np.zeros((f, f), np.int32)
        pair_of[i, j] = pair_of[j, i] = np.arange(len(i))
        partners = pair_of[~np.eye(f, dtype=bool)].reshape(f, f - 1)
        weights = tf.reshape(self.shrink(tf.reshape(v, [-1, f * d])), [-1, f, f - 1, 1])
        return tf.reduce_sum(tf.gather(self.restore(e), partners, axis=1) * weights, axis=2)


def _two_layers(hidden: int, outputs: int) -> keras.Sequential:
    return keras.Sequential(
        [layers.Dense(hidden, "relu", use_bias=False), layers.Dense(outputs, use_bias=False)]
    )


def _embed(ids: Ids, sizes: Sequence[int], width: int) -> list[KerasTensor]:
    return [layers.Embedding(n, width)(x) for x, n in zip(ids.values(), sizes, strict=True)]


def _mlp(x: KerasTensor, widths: Sequence[int]) -> KerasTensor:
    for width in widths:
        x = layers.Dense(width, "relu")(x)
    return x
