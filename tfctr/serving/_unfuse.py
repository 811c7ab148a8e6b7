"""Keeps TensorFlow from fusing a matrix product with the bias that follows it.

The fused oneDNN kernel rearranges a weight that is a variable on every call. For one row, that
takes as long as the product, and for many rows the fusion gains nothing.
"""

from typing import Any

import tensorflow as tf


def unfuse(graph: Any) -> None:
    """Puts an op that does nothing, but that the optimizer leaves in, after each product."""
    for function in graph.graph_def.library.function:
        products = [node for node in function.node_def if node.op == "MatMul"]
        guards = {f"{node.name}:product:0": f"{node.name}/unfused:output:0" for node in products}
        for node in function.node_def:
            node.input[:] = [guards.get(name, name) for name in node.input]
        for node in products:
            guard = function.node_def.add(name=f"{node.name}/unfused", op="EnsureShape")
            guard.input.append(f"{node.name}:product:0")
            guard.attr["T"].CopyFrom(node.attr["T"])
            guard.attr["shape"].shape.CopyFrom(tf.TensorShape([None, None]).as_proto())
