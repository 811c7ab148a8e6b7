"""Tells the logits of a user's model from its probabilities, by what its graph and its loss do."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

# Ops that only move, add or multiply what they are given.
_PASSING = """
    Add AddN AddV2 Cast ConcatV2 EnsureShape ExpandDims GatherV2 Identity Mean Mul Pack RealDiv
    Reshape Split SplitV Squeeze StopGradient StridedSlice Sub Sum Unpack
"""
_BOUNDED = {"Sigmoid", "Softmax"}
_LINEAR = {"BatchMatMulV2", "BiasAdd", "Einsum", "MatMul", "Placeholder", "ResourceGather"}


def is_probability(y: tf.Tensor) -> bool:
    """Whether a traced tensor is made only of sigmoids, as their mean or their product is."""
    origins = _origins(y)
    return bool(origins) and origins <= _BOUNDED


def is_unbounded(y: tf.Tensor) -> bool:
    """Whether a linear layer reaches a traced tensor with nothing to keep it between 0 and 1."""
    return bool(_origins(y) & _LINEAR)


def takes_logits(loss: Any) -> bool:
    """Whether a loss, however wrapped, still falls above 1 for clicks and below 0 for others.

    A loss on probabilities clips them, and a squared error rises there.
    """
    function = keras.losses.get(loss)

    def at(label: float, output: float) -> float:
        return float(np.mean(np.float32(function(tf.fill([2, 1], label), tf.fill([2, 1], output)))))

    try:
        return at(1.0, 1.25) < at(1.0, 1.0) and at(0.0, -0.25) < at(0.0, 0.0)
    except (TypeError, ValueError, tf.errors.OpError):  # No loss, or one on other shapes.
        return False


def _origins(y: tf.Tensor) -> set[str]:
    """The types of the last ops that compute something, on all the ways to a tensor."""
    seen, waiting = {y.op}, [y.op]
    while waiting:
        if (op := waiting.pop()).type in _PASSING.split():
            inputs = {x.op for x in op.inputs if x.dtype.is_floating} - seen
            seen |= inputs
            waiting += inputs
    return {op.type for op in seen} - {"Const", *_PASSING.split()}
