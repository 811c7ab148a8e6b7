"""Gives an export's inputs the names of their columns, whatever those are, and their shapes.

The server takes any text as the name of an input. TensorFlow's tracer wants Python identifiers that
differ by more than case. So other columns are traced under aliases, and renamed in the saved file.
"""

import collections
import copy
import keyword
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf


class Signature(NamedTuple):
    function: Any
    shapes: dict[str, list[int]]  # What to declare for each input, in order.
    method: str = "predict"


def aliases(columns: Sequence[str]) -> list[str]:
    """A name that can be traced, for each column."""
    counts = collections.Counter(column.lower() for column in columns)

    def is_safe(name: str) -> bool:
        plain = re.fullmatch(r"(?!self$|aliased_)[a-z]\w*", name, re.ASCII | re.IGNORECASE)
        return bool(plain) and not keyword.iskeyword(name) and counts[name.lower()] == 1

    return [name if is_safe(name) else f"aliased_{i}" for i, name in enumerate(columns)]


def declare(graph: Any, signatures: Mapping[str, Signature]) -> None:
    """Writes the true names, the shapes and the methods into a SavedModel's signatures."""
    names = {}
    for key, signature in signatures.items():
        saved = graph.signature_def[key]
        saved.method_name = f"tensorflow/serving/{signature.method}"
        columns = list(signature.shapes)
        names.update(own := dict(zip(aliases(columns), columns, strict=True)))
        inputs = {own[alias]: copy.copy(tensor) for alias, tensor in saved.inputs.items()}
        saved.inputs.clear()
        for name, tensor in inputs.items():
            shape = tf.TensorShape([None if size < 0 else size for size in signature.shapes[name]])
            tensor.tensor_shape.CopyFrom(shape.as_proto())
            saved.inputs[name].CopyFrom(tensor)
    for node in graph.object_graph_def.nodes:  # What `tf.saved_model.load(...).signatures` takes.
        if node.HasField("bare_concrete_function"):
            keywords = node.bare_concrete_function.argument_keywords
            keywords[:] = [names.get(name, name) for name in keywords]
