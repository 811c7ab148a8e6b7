"""The hash functions.

They are a stored format: saved weights are laid out by them, so a change to any constant here
ruins every saved model. `tests/test_stored_formats.py` pins their outputs.
"""

import hashlib

import numpy as np
import tensorflow as tf


def salt(text: str) -> int:
    """A fixed pseudo-random int64 for a name."""
    digest = hashlib.blake2b(text.encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def mix(keys: tf.Tensor) -> tf.Tensor:
    """Scrambles int64 keys one to one, with the finaliser of SplitMix64."""
    z = tf.bitcast(keys, tf.uint64)
    z = tf.bitwise.bitwise_xor(z, _shift(z, 30)) * _uint64(0xBF58476D1CE4E5B9)
    z = tf.bitwise.bitwise_xor(z, _shift(z, 27)) * _uint64(0x94D049BB133111EB)
    return tf.bitcast(tf.bitwise.bitwise_xor(z, _shift(z, 31)), tf.int64)


def multi_hash(
    keys: tf.Tensor, num_hashes: int, size: int, dtype: tf.DType = tf.int32
) -> tf.Tensor:
    """Maps int64 keys `[...]` to int32 `[..., num_hashes]`, each in `[0, size)`.

    Each hash multiplies the mixed key by its own odd constant and scales the top 32 bits of the
    product to `size`, which avoids a 64-bit division.
    """
    multipliers = _uint64([salt(f"hash {h}") % 2**64 | 1 for h in range(num_hashes)])
    words = _shift(tf.bitcast(mix(keys), tf.uint64)[..., None] * multipliers, 32)
    return tf.cast(_shift(words * _uint64(size), 32), dtype)


def bucket(keys: tf.Tensor, size: int) -> tf.Tensor:
    """The first of those hashes, as int64. A GPU would send int32 to the host for arithmetic."""
    return multi_hash(keys, 1, size, tf.int64)[..., 0]


def _uint64(value: int | list[int]) -> tf.Tensor:
    # In a graph, `tf.constant` would take a list of large integers through float64.
    return tf.constant(np.array(value, np.uint64))


def _shift(z: tf.Tensor, bits: int) -> tf.Tensor:
    return tf.bitwise.right_shift(z, _uint64(bits))
