"""The check that decides, under `mixed_float16`, whether a step is taken."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfctr._utils import _cluster


def check_finite(gradients: Sequence[Any]) -> tf.Tensor:
    """Whether the gradients of all replicas are finite.

    It replaces the method of Keras's `LossScaleOptimizer`, which makes sparse gradients dense, and
    lets one replica decide before the gradients are summed.
    """
    values = [g.values if isinstance(g, tf.IndexedSlices) else g for g in gradients]
    finite = tf.reduce_all([tf.reduce_all(tf.math.is_finite(x)) for x in values if x is not None])
    if replica := _cluster.replica_among_several():
        return replica.all_reduce("SUM", tf.cast(~finite, tf.float32)) == 0
    return finite
