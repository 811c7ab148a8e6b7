"""Gives an export's inputs the names of their columns, whatever those are, and their shapes.

The server takes any text as the name of an input. TensorFlow's tracer wants Python identifiers that
differ by more than case. So other columns are traced under aliases, and renamed in the saved file.
"""

import collections
import copy
import keyword
import pathlib
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

if TYPE_CHECKING:
    from tfctr.serving._signatures import Signature


def aliases(columns: Sequence[str]) -> list[str]:
    """A name that can be traced, for each column."""
    counts = collections.Counter(column.lower() for column in columns)

    def is_safe(name: str) -> bool:
        plain = re.fullmatch(r"(?!self$|aliased_)[a-z]\w*", name, re.ASCII | re.IGNORECASE)
        return bool(plain) and not keyword.iskeyword(name) and counts[name.lower()] == 1

    return [name if is_safe(name) else f"aliased_{i}" for i, name in enumerate(columns)]


def read_saved_model(folder: pathlib.Path) -> Any:
    return saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())


def declare(folder: pathlib.Path, signatures: Mapping[str, "Signature"]) -> None:
    """Writes the true names, the shapes and the methods into a SavedModel's signatures."""
    model = read_saved_model(folder)
    graph, names = model.meta_graphs[0], {}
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
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())
    (folder / "fingerprint.pb").unlink(missing_ok=True)  # It is optional, and now out of date.
