"""What each pair of fields adds to a row's logit through one layer, to first order.

Each function takes the layer's inputs and the gradient of the logit at its output, and returns
`[batch, fields, fields]`, in which a pair's term is split between `(i, j)` and `(j, i)`. What
either field adds on its own is taken out.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfctr._utils import _hashing
from tfctr.explain._probe import Probe
from tfctr.layers import CrossLayer
from tfctr.layers._graph import Step
from tfctr.layers._hash_codebook import as_keys
from tfctr.layers._pairs import Pairs

Terms = Callable[[list[tf.Tensor], tf.Tensor], tf.Tensor]


def of_hcnet(probe: Probe, step: Step) -> Terms:
    layer, pairs = step.operation, step.operation.pairs

    def terms(inputs: list[tf.Tensor], gradient: tf.Tensor) -> tf.Tensor:
        keys, v = _hashing.mix(as_keys(inputs[0])), tf.cast(inputs[1], layer.compute_dtype)
        e = _joint(lambda a, b: _floats(layer.codebook(pairs.join(a(keys), b(keys)))))
        e = tf.reshape(e, [-1, len(pairs), layer.w1.shape[0]])
        e = e * _floats(layer.mask(v)) if layer.restore == "attentive" else e
        g = tf.gather(gradient @ tf.transpose(_floats(layer.w1)), pairs.owner, axis=1)
        sums = tf.reduce_sum(g * tf.gather(e, pairs.unordered, axis=1), axis=2)
        r = _floats(layer.attention(v))
        return r * _by_field(sums, pairs.owner, pairs.partner, r.shape[1])

    return terms


def of_cross(probe: Probe, step: Step) -> Terms:
    layer, owners = step.operation, probe.owners(step)
    if isinstance(layer, CrossLayer):
        w = np.repeat(layer.kernel.numpy(), owners.shape[1], axis=1)
    else:
        w = layer.u.numpy() @ layer.v.numpy() if layer.projection_dim else layer.kernel.numpy()
    # Each field's entries side by side, padded with entries that count for nothing.
    entries = np.argsort(-owners, axis=1, kind="stable")[:, : int(owners.sum(axis=1).max())]
    used = np.take_along_axis(owners, entries, axis=1)
    blocks = _floats(w[entries][:, :, entries])

    def terms(inputs: list[tf.Tensor], gradient: tf.Tensor) -> tf.Tensor:
        x = tf.gather(_centred(inputs[0]), entries, axis=1) * used
        products = tf.einsum("bid,idje->bije", x, blocks)
        return tf.reduce_sum(products * (x * tf.gather(gradient, entries, axis=1))[:, None], axis=3)

    return terms


def of_fm(probe: Probe, step: Step) -> Terms:
    owners = probe.owners(step)[:, :, 0]

    def terms(inputs: list[tf.Tensor], gradient: tf.Tensor) -> tf.Tensor:
        v = tf.matmul(owners, _centred(inputs[0]))
        return tf.matmul(v * gradient[:, None] / 2, v, transpose_b=True)

    return terms


def of_poly2(probe: Probe, step: Step) -> Terms:
    layer, fields = step.operation, probe.spec.fields
    pairs: Pairs = layer.pairs
    owner = np.repeat(range(len(fields)), [len(field.slots) for field in fields])

    def terms(inputs: list[tf.Tensor], gradient: tf.Tensor) -> tf.Tensor:
        batch = dict(zip(sorted(probe.spec.tensors), inputs, strict=True))
        keys, x = _hashing.mix(as_keys(batch["ids"])), batch["values"]

        def term(a: Any, b: Any) -> tf.Tensor:
            w = _floats(layer.pair_weights(pairs.join(a(keys), b(keys))))
            return w * tf.gather(a(x), pairs.left, axis=1) * tf.gather(b(x), pairs.right, axis=1)

        return _by_field(
            gradient * _joint(term), owner[pairs.left], owner[pairs.right], len(fields)
        )

    return terms


def _joint(term: Callable[[Any, Any], tf.Tensor]) -> tf.Tensor:
    """Cancels what either side adds alone, by taking that side from another row in turn."""

    def other(x: tf.Tensor) -> tf.Tensor:
        return tf.roll(x, 1, axis=0)

    own = tf.identity
    return term(own, own) - term(own, other) - term(other, own) + term(other, other)


def _by_field(x: tf.Tensor, left: np.ndarray, right: np.ndarray, fields: int) -> tf.Tensor:
    sums = tf.math.unsorted_segment_sum(tf.transpose(x), left * fields + right, fields**2)
    return tf.reshape(tf.transpose(sums), [-1, fields, fields])


def _centred(x: tf.Tensor) -> tf.Tensor:
    return _floats(x) - tf.reduce_mean(_floats(x), axis=0)


def _floats(x: Any) -> tf.Tensor:
    return tf.cast(x, tf.float32)
