"""Keeps a server from fusing an export's matrix products with their biases."""

from typing import Any

import tensorflow as tf


def unfuse(graph: Any) -> None:
    """Puts an op that does nothing, but that the optimizer leaves in, after each product.

    Fused with the bias that follows it, a product rearranges its weight on every call. For one row,
    that costs a quarter of the request, and for many rows the fusion gains nothing.
    """
    for function in graph.graph_def.library.function:
        for node in [node for node in function.node_def if node.op == "MatMul"]:
            _rename(function, f"{node.name}:product:0", f"{node.name}/unfused:output:0")
            guard = function.node_def.add(name=f"{node.name}/unfused", op="EnsureShape")
            guard.input.append(f"{node.name}:product:0")
            guard.attr["T"].CopyFrom(node.attr["T"])
            guard.attr["shape"].shape.CopyFrom(tf.TensorShape([None, None]).as_proto())


def _rename(function: Any, old: str, new: str) -> None:
    for node in function.node_def:
        if old in node.input:
            node.input[:] = [new if name == old else name for name in node.input]
