"""The memory of MemoNet."""

from collections.abc import Sequence
from typing import Any, Literal

import keras
import numpy as np
import tensorflow as tf

from tfctr._utils import _checks, _xla
from tfctr.features.kinds._field import MAX_ROWS
from tfctr.layers._cross_base import Shape
from tfctr.layers._hash_codebook import HashCodebook, as_keys
from tfctr.layers._pairs import ALL, Pairs, Subset
from tfctr.layers._sharing import Sharing
from tfctr.layers._shrinking import Shrinking, shared_sums, sparse_sums

_MAX_DEFAULT_UNITS = 400


@keras.saving.register_keras_serializable("tfctr")
class HCNet(keras.layers.Layer):
    """Memorises a vector for every pair of feature values, in a codebook of fixed size.

        addressing   e_ij = the `num_hashes` codewords of the pair {key_i, key_j}, joined
        restoring    linear:     v_ij = e_ij W1
                     attentive:  v_ij = ((relu([v_i, v_j] W2) W3 + c) ⊙ e_ij) W1, for i < j
        shrinking    R = act([v_1 … v_f] W4) W5 + b;  output_i = Σ_{j≠i} R_ij v_ij

    Call it as `layer(keys, embeddings)`, on int64 `[batch, f]` and `[batch, f, d]`. The output is
    `[batch, f, d]`. A key must identify the field as well as the value, as a spec's `keys` do.

    `W1` is applied after the sum, which is the same and far cheaper. The biases are not in the
    paper. `b` starts at `1/√(f−1)` and `c` at 1, so that codewords learn from the first step, while
    the embeddings, and with them the rest of `R` and of the mask, are still near zero.

    Args:
        num_codewords: The rows of the codebook.
        codeword_dim: Their width; by default `d`.
        num_hashes: How many codewords a pair has.
        restore: `"linear"` or `"attentive"`.
        key_fields: Keeps only the pairs that contain one of these fields, given by position or, to
            a ready model, by name.
        shrink_units: The width of `W4`; by default `f · d`, up to 400.
        shrink_activation: Its activation.
        attention_units: The width of `W2`; by default `2d`.
        use_bias: Whether there are `b` and `c`.
        codebook_initializer: The default is normal, with a deviation of 0.01.
        l2: Adds `l2 · Σ C²`, over the whole codebook, to the training loss.

    Examples:
        >>> keys, embeddings = keras.Input((5,), dtype="int64"), keras.Input((5, 8))
        >>> tfctr.layers.HCNet(num_codewords=1000, key_fields=[0])(keys, embeddings).shape
        (None, 5, 8)

    Reference:
        Zhang and Zhang 2023, "MemoNet", arXiv:2211.01334.
    """

    def __init__(
        self,
        num_codewords: int = 1_000_000,
        codeword_dim: int | None = None,
        num_hashes: int = 2,
        restore: Literal["linear", "attentive"] = "linear",
        key_fields: Sequence[int | str] | None = None,
        *,
        shrink_units: int | None = None,
        shrink_activation: Any = "relu",
        attention_units: int | None = None,
        use_bias: bool = True,
        codebook_initializer: Any = None,
        l2: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.num_codewords = _checks.integer("num_codewords", num_codewords, maximum=MAX_ROWS)
        self.codeword_dim = _checks.optional_integer("codeword_dim", codeword_dim)
        self.num_hashes = _checks.integer("num_hashes", num_hashes)
        self.restore = _checks.choice("restore", restore, ("linear", "attentive"))
        self.key_fields = None if key_fields is None else _checked_key_fields(key_fields)
        self.shrink_units = _checks.optional_integer("shrink_units", shrink_units)
        self.shrink_activation = keras.activations.get(shrink_activation)
        self.attention_units = _checks.optional_integer("attention_units", attention_units)
        self.use_bias = use_bias
        self.codebook_initializer = keras.initializers.get(codebook_initializer)
        self.l2 = _checks.number("l2", l2)
        self.shrink_dtype = self.compute_dtype

    def build(self, keys_shape: Shape, embeddings_shape: Shape) -> None:
        f, d = _fields_and_width(keys_shape, embeddings_shape)
        positions = [p for p in self.key_fields or () if isinstance(p, int) and p < f]
        if self.key_fields and len(positions) < len(self.key_fields):
            expected = f"positions below {f} (only a ready model takes names)"
            raise _checks.invalid("key_fields", expected, self.key_fields)
        self.pairs = Pairs(f, positions or None)
        self._shrink = Shrinking(self.pairs)
        self._compiled_addresses = _xla.Compiled(self.addresses)
        self.codebook = HashCodebook(
            self.num_codewords,
            self.codeword_dim or d,
            self.num_hashes,
            initializer=self.codebook_initializer,
            l2=self.l2,
            dtype=self.dtype_policy,
            name="codebook",
        )
        self.codebook.build()

        def matrix(name: str, *shape: int) -> keras.Variable:
            return self.add_weight(name=name, shape=shape, initializer="glorot_uniform")

        width = self.num_hashes * self.codebook.codeword_dim
        self.w1 = matrix("w1", width, d)
        if self.restore == "attentive":
            self.w2 = matrix("w2", 2 * d, self.attention_units or 2 * d)
            self.w3 = matrix("w3", self.w2.shape[1], width)
        self.w4 = matrix("w4", f * d, self.shrink_units or min(f * d, _MAX_DEFAULT_UNITS))
        self.w5 = matrix("w5", self.w4.shape[1], 2 * len(self.pairs))
        if self.use_bias:
            start = keras.initializers.Constant((f - 1) ** -0.5)
            self.bias = self.add_weight(name="bias", shape=self.w5.shape[1:], initializer=start)
            if self.restore == "attentive":
                self.mask_bias = self.add_weight(
                    name="mask_bias", shape=(width,), initializer="ones"
                )

    def call(
        self, keys: tf.Tensor, embeddings: tf.Tensor, training: bool | None = None
    ) -> tf.Tensor:
        e = self.memories(keys, embeddings, training=training)
        return self._restored(self._shrink(e, self._weights(embeddings), training))

    def call_sharing(self, sharing: Sharing, keys: tf.Tensor, embeddings: tf.Tensor) -> tf.Tensor:
        """Looks the pairs within a context up once, and sums them once."""
        pairs, v = self.pairs, embeddings
        same = sharing.shared(keys) & sharing.shared(v).all(axis=1)
        once = same[pairs.left] & same[pairs.right] & ~same.all()
        e = self.memories(keys, v, np.flatnonzero(~once))
        if not once.any():
            return self._restored(sparse_sums(pairs, ~once, e, self._weights(v)))

        # With a last hidden unit of 1, `b` is one more row of `W5`.
        flat = sharing.mark(tf.reshape(v, [-1, self.w4.shape[0]]), sharing.shared(v).ravel())
        h = self.shrink_activation(sharing.matmul(flat, self.w4))
        h = tf.pad(h, [[0, 0], [0, 1]], constant_values=1)
        with tf.init_scope():
            w5 = np.vstack([self.w5, self.bias if self.use_bias else 0 * self.w5[0]])
        own = sparse_sums(pairs, ~once, e, h @ w5[:, ~once[pairs.unordered]])
        e = self.memories(sharing.first(keys), sharing.first(v), np.flatnonzero(once))
        h = tf.reshape(h, [-1, sharing.n, h.shape[1]])
        return self._restored(own) + shared_sums(pairs, once, self._restored(e), h, w5)

    def memories(
        self, keys: tf.Tensor, v: tf.Tensor, which: Subset = ALL, training: bool | None = None
    ) -> tf.Tensor:
        """The codewords of each pair, joined and masked, but before `W1`: `[batch, P, m · l]`."""
        addresses = self._compiled_addresses(keys) if training else self.addresses(keys, which)
        e = self.codebook.lookup(addresses, training)
        e = tf.reshape(e, [-1, len(self.pairs.left[which]), self.w1.shape[0]])
        return e * self.mask(v, which) if self.restore == "attentive" else e

    def addresses(self, keys: tf.Tensor, which: Subset = ALL) -> tf.Tensor:
        """The codebook rows of each pair `i < j`, in row-major order: `[batch, P, num_hashes]`."""
        return self.codebook.addresses(self.pairs.keys(as_keys(keys), which))

    def attention(self, embeddings: tf.Tensor) -> tf.Tensor:
        """The weights `R` as `[batch, f, f]`, with zeros on the diagonal and for skipped pairs."""
        weights = self._weights(tf.cast(embeddings, self.compute_dtype))
        positions = np.zeros((embeddings.shape[1],) * 2, np.int32)
        positions[self.pairs.owner, self.pairs.partner] = 1 + np.arange(weights.shape[1])
        return tf.gather(tf.pad(weights, [[0, 0], [1, 0]]), positions, axis=1)

    def _restored(self, e: tf.Tensor) -> tf.Tensor:
        flat = tf.reshape(e, [-1, e.shape[2]]) @ self.w1
        return tf.reshape(flat, [-1, e.shape[1], flat.shape[1]])

    def mask(self, v: tf.Tensor, which: Subset = ALL) -> tf.Tensor:
        """What attentive restoring multiplies the codewords by: `[batch, P, m · l]`."""
        # [v_i, v_j] W2 is a sum of two projections, which need computing once for each field.
        left, right = (v @ half for half in tf.split(tf.cast(self.w2, v.dtype), 2))
        hidden = tf.nn.relu(self.pairs.join(left, right, which))
        mask = tf.reshape(hidden, [-1, hidden.shape[2]]) @ tf.cast(self.w3, v.dtype)
        mask = mask + tf.cast(self.mask_bias, v.dtype) if self.use_bias else mask
        return tf.reshape(mask, [-1, hidden.shape[1], mask.shape[1]])

    def _weights(self, v: tf.Tensor) -> tf.Tensor:
        x, w4, w5 = (tf.cast(x, self.shrink_dtype) for x in (v, self.w4, self.w5))
        r = tf.cast(self.shrink_activation(tf.reshape(x, [-1, w4.shape[0]]) @ w4) @ w5, v.dtype)
        return r + tf.cast(self.bias, v.dtype) if self.use_bias else r

    def compute_output_shape(self, keys_shape: Shape, embeddings_shape: Shape) -> Shape:
        return embeddings_shape

    def get_config(self) -> dict[str, Any]:
        initializer = self.codebook_initializer
        return {
            **super().get_config(),
            "num_codewords": self.num_codewords,
            "codeword_dim": self.codeword_dim,
            "num_hashes": self.num_hashes,
            "restore": self.restore,
            "key_fields": self.key_fields and list(self.key_fields),
            "shrink_units": self.shrink_units,
            "shrink_activation": keras.activations.serialize(self.shrink_activation),
            "attention_units": self.attention_units,
            "use_bias": self.use_bias,
            "codebook_initializer": initializer and keras.initializers.serialize(initializer),
            "l2": self.l2,
        }


def _checked_key_fields(key_fields: Any) -> tuple[int | str, ...]:
    if isinstance(key_fields, str) or not np.iterable(key_fields) or not list(key_fields):
        raise _checks.invalid("key_fields", "a list of at least one field, or None", key_fields)
    fields = [f if isinstance(f, str) else _checks.integer("key_fields", f, 0) for f in key_fields]
    if len(set(fields)) < len(fields):
        raise _checks.invalid("key_fields", "free of repeats", key_fields)
    return tuple(fields)


def _fields_and_width(keys_shape: Shape, embeddings_shape: Shape) -> tuple[int, int]:
    match tuple(keys_shape[1:]), tuple(embeddings_shape[1:]):
        case (int(keys),), (int(f), int(d)) if keys == f > 1:
            return f, d
    raise ValueError(
        "HCNet expects `keys` [batch, f] and `embeddings` [batch, f, d], with at least 2 fields. "
        f"Received: keys.shape={keys_shape}, embeddings.shape={embeddings_shape}"
    )
