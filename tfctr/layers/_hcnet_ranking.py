"""HCNet for rows that share a context: the pairs within it are looked up once."""

import numpy as np
import tensorflow as tf

from tfctr.layers import _shrinking
from tfctr.layers._hcnet import HCNet


class RankingHCNet:
    """Equals a layer, as its weights are now, where each `n` rows differ in marked fields only.

    For the context's pairs, `Σ_j (h · W5_ij) v_ij = h · Σ_j W5_ij v_ij`, and that sum is shared.
    """

    @staticmethod
    def helps(layer: HCNet, is_candidate: np.ndarray) -> bool:
        return len(set(is_candidate[layer.pairs.left] | is_candidate[layer.pairs.right])) == 2

    def __init__(self, layer: HCNet, is_candidate: np.ndarray) -> None:
        pairs = layer.pairs
        self._layer, self._is_candidate = layer, is_candidate
        self._varies = is_candidate[pairs.left] | is_candidate[pairs.right]
        varies = self._varies[pairs.unordered]
        # Each ordered pair's place among the unordered ones that vary, or among those that do not.
        places = np.where(self._varies, self._varies.cumsum(), (~self._varies).cumsum())
        places = places[pairs.unordered] - 1
        self._owners, self._places = pairs.owner[varies], places[varies]

        bias = layer.bias.numpy() if layer.use_bias else np.zeros(len(varies), np.float32)
        w5 = np.vstack([layer.w5.numpy(), bias])  # For a hidden layer with a last unit of 1.
        context = (~is_candidate).cumsum() - 1
        cells = context[pairs.owner[~varies]], context[pairs.partner[~varies]]
        self._grid = np.zeros((context[-1] + 1,) * 2, np.int32)
        self._grid[cells] = places[~varies]
        shared = np.zeros((*self._grid.shape, len(w5)), np.float32)
        shared[cells] = w5[:, ~varies].T
        self._own_w5, self._shared_w5 = tf.Variable(w5[:, varies]), tf.Variable(shared)

    def __call__(self, keys: tf.Tensor, v: tf.Tensor, n: tf.Tensor) -> tf.Tensor:
        layer, (f, d) = self._layer, v.shape[1:]
        h = tf.pad(layer.shrinking_hidden(v), [[0, 0], [0, 1]], constant_values=1)
        vectors = layer.memories(keys, v, np.flatnonzero(self._varies))
        sums = _shrinking.sparse_sums(vectors, h @ self._own_w5, self._owners, self._places, f)
        own = tf.reshape(sums, [-1, sums.shape[2]]) @ layer.w1

        first = tf.range(0, tf.shape(v)[0], n)
        once = layer.memories(
            tf.gather(keys, first), tf.gather(v, first), np.flatnonzero(~self._varies)
        )
        summed = tf.matmul(
            tf.gather(once @ layer.w1, self._grid, axis=1), self._shared_w5, transpose_a=True
        )
        # The candidates' own fields take a row of zeros from the end.
        places = np.where(self._is_candidate, len(self._grid), (~self._is_candidate).cumsum() - 1)
        summed = tf.gather(tf.pad(summed, [[0, 0], [0, 1], [0, 0], [0, 0]]), places, axis=1)
        summed = tf.reshape(summed, [-1, f * d, h.shape[1]])
        shared = tf.matmul(tf.reshape(h, [-1, n, h.shape[1]]), summed, transpose_b=True)
        return tf.reshape(own, [-1, f, d]) + tf.reshape(shared, [-1, f, d])
