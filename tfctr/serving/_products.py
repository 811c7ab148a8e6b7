"""Rewrites an export's matrix products, so that oneDNN is quick with a few rows too."""

import functools
import math
from typing import Any

import tensorflow as tf

_CACHE = 1_000_000  # Bytes: the second-level cache of a recent server's core.
_MAX_BLOCKS = 3  # Each block adds a pass over the result, which a large request pays for.
_ALIGNMENT = 16  # Numbers. A slice that starts and ends on such a multiple is not copied.


def split(graph: Any) -> None:
    """Multiplies by a weight that is a little larger than a core's cache in blocks of its rows.

    TensorFlow deals a product out to its threads if it does not fit that cache. For a few rows,
    that takes over twice as long as doing it at once.
    """
    library = graph.graph_def.library
    made: dict[tuple[int, ...], Any] = {}
    for function in library.function:
        weights = _weight_shapes(function)
        for node in _products(function):
            shape = weights.get(node.input[1])
            if shape is None or any(a.b for k, a in node.attr.items() if k.startswith("transpose")):
                continue
            if 1 < _blocks(*shape) <= _MAX_BLOCKS:
                if shape not in made:
                    made[shape] = _product_in_blocks(*shape)
                _call_instead(function, node, made[shape].signature.name)
    library.function.extend(made.values())


def unfuse(graph: Any) -> None:
    """Puts an op that does nothing, but that the optimizer leaves in, after each product.

    Fused with the bias that follows it, a product rearranges its weight on every call. For one row,
    that takes as long as the product, and for many rows the fusion gains nothing.
    """
    for function in graph.graph_def.library.function:
        for node in _products(function):
            _rename(function, f"{node.name}:product:0", f"{node.name}/unfused:output:0")
            guard = function.node_def.add(name=f"{node.name}/unfused", op="EnsureShape")
            guard.input.append(f"{node.name}:product:0")
            guard.attr["T"].CopyFrom(node.attr["T"])
            guard.attr["shape"].shape.CopyFrom(tf.TensorShape([None, None]).as_proto())


def _weight_shapes(function: Any) -> dict[str, tuple[int, ...]]:
    """The float32 variables that a function reads, by the tensor that holds their value."""
    return {
        f"{node.name}:value:0": tuple(dim.size for dim in shape.dim)
        for node in function.node_def
        if node.op == "ReadVariableOp" and node.attr["dtype"].type == tf.float32
        if "_output_shapes" in node.attr
        for shape in node.attr["_output_shapes"].list.shape
        if tf.TensorShape(shape).is_fully_defined()
    }


def _blocks(rows: int, columns: int) -> int:
    return math.ceil(4 * rows * columns / _CACHE)


def _product_in_blocks(rows: int, columns: int) -> Any:
    size = _ALIGNMENT * math.ceil(rows / _blocks(rows, columns) / _ALIGNMENT)

    def product_in_blocks(x: tf.Tensor, w: tf.Tensor) -> tf.Tensor:
        flat = tf.reshape(w, [-1])
        terms = [
            x[:, i : i + size] @ tf.reshape(flat[i * columns : (i + size) * columns], [-1, columns])
            for i in range(0, rows, size)
        ]
        return functools.reduce(tf.add, terms)

    specs = tf.TensorSpec([None, rows]), tf.TensorSpec([rows, columns])
    traced = tf.function(product_in_blocks, specs, autograph=False).get_concrete_function()
    return traced.function_def


def _call_instead(function: Any, node: Any, callee: str) -> None:
    node.op = "PartitionedCall"
    node.attr.clear()
    node.attr["f"].func.name = callee
    node.attr["Tin"].list.type.extend([tf.float32.as_datatype_enum] * 2)
    node.attr["Tout"].list.type.append(tf.float32.as_datatype_enum)
    _rename(function, f"{node.name}:product:0", f"{node.name}:output:0")


def _products(function: Any) -> list[Any]:
    return [node for node in function.node_def if node.op == "MatMul"]


def _rename(function: Any, old: str, new: str) -> None:
    for node in function.node_def:
        if old in node.input:
            node.input[:] = [new if name == old else name for name in node.input]
