"""Gives an export's inputs the names of their columns, whatever those are.

The server takes any text as the name of an input. TensorFlow's tracer wants Python identifiers that
differ by more than case. So other columns are traced under aliases, and renamed in the saved file.
"""

import collections
import copy
import keyword
import pathlib
import re
from collections.abc import Sequence

from tensorflow.core.protobuf import saved_model_pb2


def aliases(columns: Sequence[str]) -> list[str]:
    """A name that can be traced, for each column."""
    counts = collections.Counter(column.lower() for column in columns)

    def is_safe(name: str) -> bool:
        plain = re.fullmatch(r"(?!self$|aliased_)[a-z]\w*", name, re.ASCII | re.IGNORECASE)
        return bool(plain) and not keyword.iskeyword(name) and counts[name.lower()] == 1

    return [name if is_safe(name) else f"aliased_{i}" for i, name in enumerate(columns)]


def restore(folder: pathlib.Path, columns: Sequence[str]) -> None:
    """Replaces the aliases in a SavedModel's signatures."""
    names = {a: name for a, name in zip(aliases(columns), columns, strict=True) if a != name}
    if not names:
        return
    file = folder / "saved_model.pb"
    model = saved_model_pb2.SavedModel.FromString(file.read_bytes())
    graph = model.meta_graphs[0]
    for signature in graph.signature_def.values():
        inputs = {names.get(key, key): copy.copy(t) for key, t in signature.inputs.items()}
        signature.inputs.clear()
        for name, tensor in inputs.items():
            signature.inputs[name].CopyFrom(tensor)
    for node in graph.object_graph_def.nodes:  # What `tf.saved_model.load(...).signatures` takes.
        if node.HasField("bare_concrete_function"):
            keywords = node.bare_concrete_function.argument_keywords
            keywords[:] = [names.get(name, name) for name in keywords]
    file.write_bytes(model.SerializeToString())
    (folder / "fingerprint.pb").unlink(missing_ok=True)  # It is optional, and now out of date.
