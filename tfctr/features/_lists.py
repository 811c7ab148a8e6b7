"""Splits lists into their items."""

import tensorflow as tf

from tfctr.features._kinds import MultiValued


def split(text: tf.Tensor, feature: MultiValued) -> tf.RaggedTensor:
    """Splits `[rows]` lists into their items, without the blank ones."""
    parts = tf.strings.split(text, feature.separator)
    return tf.ragged.boolean_mask(parts, tf.strings.strip(parts) != "")


def items(text: tf.Tensor, feature: MultiValued) -> tuple[tf.Tensor, tf.Tensor]:
    """Splits `[rows]` lists into `[rows, max_length]` items, padded with `""`, and weights."""
    lists, checks = split(text, feature), []
    if not feature.truncate:
        fits = tf.reduce_all(lists.row_lengths() <= feature.max_length)
        message = f"Input {feature.name} has a list of over {feature.max_length} items."
        checks.append(tf.raw_ops.Assert(condition=fits, data=[message]))
    with tf.control_dependencies(checks):
        cells = lists.to_tensor("", shape=[None, feature.max_length])
    if not feature.weighted:
        return cells, tf.ones_like(cells, tf.float32)
    numbers = tf.strings.regex_replace(tf.strings.regex_replace(cells, "^[^:]*$", "1"), "^.*:", "")
    weights = tf.strings.to_number(numbers)
    names = tf.strings.regex_replace(cells, ":[^:]*$", "")
    return names, tf.where(tf.math.is_finite(weights), weights, 0.0)
