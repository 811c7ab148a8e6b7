"""HCNet for rows that share a context: the pairs within it are looked up once."""

import numpy as np
import tensorflow as tf

from tfctr.layers import _shrinking
from tfctr.layers._hcnet import HCNet


def helps(layer: HCNet, is_candidate: np.ndarray) -> bool:
    return len(set(is_candidate[layer.pairs.left] | is_candidate[layer.pairs.right])) == 2


def call(
    layer: HCNet, keys: tf.Tensor, v: tf.Tensor, is_candidate: np.ndarray, n: tf.Tensor
) -> tf.Tensor:
    """Equals `layer(keys, v)` where each `n` rows in turn differ in the marked fields only."""
    pairs, (f, d) = layer.pairs, v.shape[1:]
    varies = is_candidate[pairs.left] | is_candidate[pairs.right]
    place = np.where(varies, varies.cumsum(), (~varies).cumsum()) - 1  # Among its own kind.
    h, w5 = layer.shrinking_hidden(v), tf.transpose(layer.w5)
    if layer.use_bias:
        h = tf.pad(h, [[0, 0], [0, 1]], constant_values=1)
        w5 = tf.concat([w5, layer.bias[:, None]], axis=1)

    own = np.flatnonzero(varies[pairs.unordered])
    weights = tf.matmul(h, tf.gather(w5, own), transpose_b=True)
    vectors = layer.memories(keys, v, np.flatnonzero(varies))
    sums = _shrinking.sparse_sums(
        vectors, weights, pairs.owner[own], place[pairs.unordered[own]], f
    )

    # For the context's pairs, Σ_j (h · W5_ij) v_ij = h · Σ_j W5_ij v_ij, and that sum is shared.
    rest = np.flatnonzero(~varies[pairs.unordered])
    ordered, present = np.zeros((f, f), np.int32), np.zeros((f, f, 1), np.float32)
    ordered[pairs.owner[rest], pairs.partner[rest]] = rest
    present[pairs.owner[rest], pairs.partner[rest]] = 1
    first = tf.range(0, tf.shape(v)[0], n)
    restored = (
        layer.memories(tf.gather(keys, first), tf.gather(v, first), np.flatnonzero(~varies))
        @ layer.w1
    )
    positions = np.where(present[..., 0], place[pairs.unordered[ordered]], 0)
    restored = tf.gather(restored, positions, axis=1) * present
    summed = tf.einsum("iju,bijd->bidu", tf.gather(w5, ordered), restored)
    summed = tf.reshape(summed, [-1, f * d, h.shape[1]])
    shared = tf.matmul(tf.reshape(h, [-1, n, h.shape[1]]), summed, transpose_b=True)
    return tf.reshape(tf.reshape(sums, [-1, sums.shape[2]]) @ layer.w1, [-1, f, d]) + tf.reshape(
        shared, [-1, f, d]
    )
