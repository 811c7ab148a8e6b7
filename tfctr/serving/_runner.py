"""Runs a model op by op, and lets each of its layers share what work it can."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfctr.layers._graph import Graph, is_functional
from tfctr.layers._sharing import Sharing
from tfctr.models._base import ReadyModel

# Ops whose results are NaN exactly where they depend on a NaN.
_TRANSPARENT = """
    AddV2 ConcatV2 ExpandDims GatherV2 Identity Mean Mul Pack Reshape Split SplitV Squeeze
    StridedSlice Sub Sum Transpose Unpack
"""


class Runner(Sharing):
    """Calls shallow copies of layers, whose `call` is `call_sharing` where there is one.

    So Keras still handles precision and masks, and the model itself is never changed.
    """

    def __init__(self, n: tf.Tensor) -> None:
        super().__init__(n)
        self._copies: dict[int, Any] = {}

    def call(self, layer: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(layer, keras.layers.Layer):
            return self._copy(layer)(*args, **kwargs)
        return self._followed(layer, layer, args, kwargs)

    def _copy(self, value: Any) -> Any:
        if isinstance(value, list) and any(isinstance(x, keras.layers.Layer) for x in value):
            return list(map(self._copy, value))
        if not isinstance(value, keras.layers.Layer) or "call" in vars(value):
            return value
        if id(value) not in self._copies:
            copy = self._copies[id(value)] = object.__new__(type(value))
            vars(copy).update({name: self._copy(x) for name, x in vars(value).items()})
            vars(copy)["call"] = functools.partial(self._call, value, copy.call)
        return self._copies[id(value)]

    def _call(self, layer: Any, usual: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        owner = next(c for c in type(layer).__mro__ if {"call", "call_sharing"} & vars(c).keys())
        given = {k: x for k, x in kwargs.items() if k != "training" and not _is_empty(x)}
        if "call_sharing" in vars(owner):
            return layer.call_sharing(self, *args, **given)
        if len(args) == 1 and not given:
            (x,) = args
            if owner is keras.layers.Dense and _is_float_rows(x) and self.shared(x).any():
                y = self.matmul(x, layer.kernel)
                z = layer.activation(y + layer.bias if layer.use_bias else y)
                return self.mark(z, self.shared(y).all())
            if owner is keras.Sequential and _layout(getattr(layer, "inputs", x)) == _layout(x):
                return functools.reduce(lambda y, step: self.call(step, y), layer.layers, x)
            plain = owner is ReadyModel or keras.Function in owner.__bases__
            if plain and is_functional(layer) and _layout(layer.inputs) == _layout(x):
                with tf.init_scope():
                    graph = Graph(layer)
                return graph.run(x, self.call)(graph.outputs)
        return self._followed(layer, usual, args, kwargs)

    def _followed(self, layer: Any, call: Callable[..., Any], args: tuple, kwargs: dict) -> Any:
        """Calls a layer without the protocol. To mark its outputs, gives it NaN for what varies."""
        inputs = list(filter(tf.is_tensor, keras.tree.flatten((args, kwargs))))
        if not all(map(_is_float_rows, inputs)) or not any(self.shared(x).any() for x in inputs):
            return call(*args, **kwargs)
        before = len(inputs[0].graph.get_operations())
        outputs = call(*args, **kwargs)
        ops = inputs[0].graph.get_operations()[before:]
        if not (all(self.shared(x).all() for x in inputs) or _are_transparent(ops, inputs)):
            return outputs

        def row(x: Any) -> Any:
            if not tf.is_tensor(x):
                return x
            return tf.cast(np.where(self.shared(x), 1, np.nan)[None], x.dtype)

        with tf.init_scope():
            args, kwargs = keras.tree.map_structure(row, (args, kwargs))
            probes = keras.tree.flatten(layer(*args, **kwargs))
            for y, probe in zip(keras.tree.flatten(outputs), probes, strict=True):
                if _is_float_rows(y) and probe.shape == [1, *y.shape[1:]]:
                    self.mark(y, ~tf.math.is_nan(probe[0]).numpy())
        return outputs


def _is_empty(value: Any) -> bool:
    return all(x is None for x in keras.tree.flatten(value))


def _is_float_rows(x: Any) -> bool:
    if not (isinstance(x, tf.Tensor) and x.dtype.is_floating and x.shape.rank):
        return False
    return x.shape[0] is None and x.shape[1:].is_fully_defined()


def _layout(tensors: Any) -> list[tuple]:
    return [(tf.as_dtype(x.dtype), x.shape[1:]) for x in keras.tree.flatten(tensors)]


def _are_transparent(ops: list[tf.Operation], inputs: list[tf.Tensor]) -> bool:
    reached = {x.name for x in inputs}
    for op in ops:
        if op.type != "Shape" and any(x.name in reached for x in op.inputs):
            if op.type not in _TRANSPARENT.split():
                return False
            reached.update(y.name for y in op.outputs)
    return True
