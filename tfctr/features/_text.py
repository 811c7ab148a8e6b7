"""When two pieces of text are one category. In TensorFlow ops, because exports hold them too."""

import pyarrow as pa
import tensorflow as tf

from tfctr.features._kinds import MultiValued


def canonical(text: tf.Tensor) -> tf.Tensor:
    """Drops surrounding spaces and the `.0` of a whole number, and spells booleans one way."""
    text = tf.strings.regex_replace(tf.strings.strip(text), r"^(-?\d+)\.0+$", r"\1")
    text = tf.strings.regex_replace(text, "^T(rue|RUE)$", "true")
    return tf.strings.regex_replace(text, "^F(alse|ALSE)$", "false")


def items(text: tf.Tensor, feature: MultiValued) -> tf.Tensor:
    """Splits `[rows]` lists into `[rows, max_length]` non-empty items, padded with `""`."""
    parts = tf.strings.split(text, feature.separator)
    parts = tf.ragged.boolean_mask(parts, tf.strings.strip(parts) != "")
    return parts.to_tensor("", shape=[None, feature.max_length])


def fingerprint(canonical_text: tf.Tensor) -> tf.Tensor:
    """A non-negative int64 for each string, from FarmHash, which TensorFlow never changes."""
    return tf.strings.to_hash_bucket_fast(canonical_text, 2**63 - 1)


def to_tensor(text: pa.StringArray) -> tf.Tensor:
    return tf.constant(text.cast(pa.binary()).to_numpy(zero_copy_only=False), tf.string)
