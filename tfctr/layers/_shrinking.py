"""HCNet's weighted sums, `s_i = Σ_j R_ij e_ij`, and their gradients, arranged for speed.

The cost is memory traffic. Written as one product, a batch of 1,024 rows of 39 fields passes
several times through tensors of 120 MB. Here the short sums are unrolled, which XLA fuses into one
pass, and the gradients are written out, because the derived ones would not fuse. A graph that
runs op by op has nothing to fuse them, and takes one sparse product instead.
"""

import functools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import tensorflow as tf

from tfctr._utils import _xla
from tfctr.layers._pairs import Pairs, take


class Shrinking:
    """Sums `vectors [batch, P, k]` by `weights [batch, 2P]`, into `[batch, f, k]`."""

    def __init__(self, pairs: Pairs) -> None:
        self._pairs = pairs
        self._sums = functools.partial(_sums, pairs)
        self._compiled_sums = _xla.Compiled(self._sums)
        self._gradients = _xla.Compiled(functools.partial(_gradients, pairs))

    def __call__(self, vectors: tf.Tensor, weights: tf.Tensor, training: bool | None) -> tf.Tensor:
        if training:
            return _xla.custom_gradient(self._with_gradients)(vectors, weights)
        return self._sums(vectors, weights)

    def _with_gradients(self, vectors: tf.Tensor, weights: tf.Tensor) -> tuple[Any, Any]:
        sums = self._compiled_sums(vectors, weights)
        return sums, lambda upstream: self._gradients(vectors, weights, upstream)


def sparse_sums(
    pairs: Pairs, chosen: np.ndarray, vectors: tf.Tensor, weights: tf.Tensor
) -> tf.Tensor:
    """The sums over the unordered pairs that `chosen` marks, given only their inputs."""
    rows, (count, width), fields = (
        tf.shape(weights, tf.int64)[0],
        vectors.shape[1:],
        len(pairs.field_order),
    )
    cells = np.stack([pairs.owner, chosen.cumsum()[pairs.unordered] - 1], axis=1)
    within = cells[chosen[pairs.unordered]].astype(np.int64).ravel()
    strides = np.tile(np.array([fields, count], np.int64), 2 * count)
    sums = tf.raw_ops.SparseTensorDenseMatMul(
        a_indices=tf.reshape(tf.range(rows)[:, None] * strides + within, [-1, 2]),
        a_values=tf.reshape(weights, [-1]),
        a_shape=rows * np.array([fields, count]),
        b=tf.reshape(vectors, [-1, width]),
    )
    return tf.reshape(sums, [-1, fields, width])


def shared_sums(
    pairs: Pairs, chosen: np.ndarray, vectors: tf.Tensor, h: tf.Tensor, w: np.ndarray
) -> tf.Tensor:
    """The same for weights `h W`, where the `n` rows of `h [contexts, n, u]` share their vectors.

    `Σ_j (h · W_ij) v_ij = h · Σ_j W_ij v_ij`, and the last sum is computed once.
    """
    places = np.maximum(chosen.cumsum() - 1, 0)[pairs.unordered]
    w, blocks, start = (w * chosen[pairs.unordered]).T, [], 0
    for shape in pairs.blocks:
        block = slice(start, start := start + math.prod(shape))
        partners = tf.gather(vectors, places[block].reshape(shape), axis=1)
        blocks.append(tf.matmul(partners, w[block].reshape(*shape, -1), transpose_a=True))
    sums = tf.gather(tf.concat(blocks, 1), pairs.field_order, axis=1) if blocks[1:] else blocks[0]
    fields, width, units = sums.shape[1:]
    flat = tf.matmul(h, tf.reshape(sums, [-1, fields * width, units]), transpose_b=True)
    return tf.reshape(flat, [-1, fields, width])


def _sums(pairs: Pairs, vectors: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    # Unrolled, `tf.gather` fuses as it stands, and compiles faster than `take`.
    sums, start = [], 0
    for owners, partners in pairs.blocks:
        block = slice(start, start := start + owners * partners)
        positions = pairs.unordered[block].reshape(owners, partners).T
        r = tf.unstack(tf.reshape(weights[:, block], [-1, owners, partners, 1]), axis=2)
        sums.append(_add(tf.gather(vectors, p, axis=1) * r[j] for j, p in enumerate(positions)))
    return sums[0] if len(sums) == 1 else take(tf.concat(sums, axis=1), pairs.field_order)


def _gradients(
    pairs: Pairs, vectors: tf.Tensor, weights: tf.Tensor, upstream: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    d_vectors = (
        take(upstream, pairs.left) * take(weights, pairs.from_left)[..., None]
        + take(upstream, pairs.right) * take(weights, pairs.from_right)[..., None]
    )
    components = list(zip(tf.unstack(vectors, axis=2), tf.unstack(upstream, axis=2), strict=True))
    sides = [
        _add(e * tf.gather(s, side, axis=1) for e, s in components)
        for side in (pairs.left.astype(np.int32), pairs.right.astype(np.int32))
    ]
    order = np.argsort(np.concatenate([pairs.from_left, pairs.from_right]))
    return d_vectors, take(tf.concat(sides, axis=1), order)


def _add(terms: Iterable[tf.Tensor]) -> tf.Tensor:
    return functools.reduce(tf.add, terms)
