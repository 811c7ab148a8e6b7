"""Runs a SavedModel as TensorFlow Serving does: in the C++ loader, with XLA off.

`score` starts this file as a process of its own, which imports neither TensorFlow nor NumPy.
"""

import ctypes as c
import json
import pathlib
import subprocess
import sys

_FLOAT, _STRING, _STRING_BYTES = 1, 7, 24

# Long-established core ops. A server lags TensorFlow, so think before adding to these.
ALLOWED_OPS = set(pathlib.Path(__file__).with_name("serving_ops.txt").read_text().split())


class ServingError(Exception):
    pass


def score(folder, columns):
    """Feeds lists by input name to `serving_default`, and returns its one output."""
    import numpy as np
    import tensorflow as tf

    signature = meta_graph(folder).signature_def["serving_default"]
    assert set(signature.inputs) == set(columns)
    (output,) = signature.outputs.values()
    feeds = [
        (info.name, info.dtype, np.shape(columns[key]), np.ravel(np.array(columns[key], object)))
        for key, info in signature.inputs.items()
    ]
    library = pathlib.Path(tf.__file__).parent / "libtensorflow_cc.so.2"
    request = json.dumps([str(library), str(folder), feeds, output.name], default=list)
    command = [sys.executable, "-I", "-S", __file__]
    result = subprocess.run(command, input=request, capture_output=True, text=True)
    if result.returncode:
        raise ServingError(result.stderr)
    return np.array(json.loads(result.stdout))


def score_rows(folder, spec, rows):
    """Scores a table as a client would send it: text for categories, `""` and NaN for missing."""
    import pandas as pd

    import tfctr

    frame = rows.to_pandas() if hasattr(rows, "to_pandas") else rows
    columns = {}
    for feature in spec.features:
        cells = frame[feature.name]
        if isinstance(feature, tfctr.Vector):
            columns[feature.name] = [list(map(float, cell)) for cell in cells]
        elif isinstance(feature, tfctr.Numeric):
            columns[feature.name] = [float(x) for x in pd.to_numeric(cells)]
        else:
            columns[feature.name] = ["" if pd.isna(cell) else str(cell) for cell in cells]
    return score(folder, columns)


def meta_graph(folder):
    from tensorflow.core.protobuf import saved_model_pb2

    data = pathlib.Path(folder, "saved_model.pb").read_bytes()
    return saved_model_pb2.SavedModel.FromString(data).meta_graphs[0]


def ops(folder):
    graph = meta_graph(folder).graph_def
    nodes = [*graph.node, *(node for f in graph.library.function for node in f.node_def)]
    assert not any(node.attr["_XlaMustCompile"].b for node in nodes)
    return {node.op for node in nodes}


class _Endpoint(c.Structure):
    _fields_ = (("operation", c.c_void_p), ("index", c.c_int))


def _run(library_path, folder, feeds, fetch):
    library = c.CDLL(library_path)

    def call(name, *args, returns=c.c_void_p):
        function = getattr(library, name)
        function.restype = returns
        result = function(*args)
        return c.c_void_p(result) if returns is c.c_void_p else result

    def check():
        if call("TF_GetCode", status, returns=c.c_int):
            sys.exit(call("TF_Message", status, returns=c.c_char_p).decode())

    def endpoint(name):
        operation, index = name.rsplit(":", 1)
        return _Endpoint(call("TF_GraphOperationByName", graph, operation.encode()), int(index))

    def tensor(dtype, shape, values):
        size = c.c_size_t(len(values) * (4 if dtype == _FLOAT else _STRING_BYTES))
        result = call(
            "TF_AllocateTensor", dtype, (c.c_int64 * len(shape))(*shape), len(shape), size
        )
        data = call("TF_TensorData", result)
        if dtype == _FLOAT:
            c.memmove(data, (c.c_float * len(values))(*values), size.value)
            return result
        assert dtype == _STRING
        for i, value in enumerate(values):
            slot, text = c.c_void_p(data.value + i * _STRING_BYTES), value.encode()
            call("TF_StringInit", slot)
            call("TF_StringCopy", slot, text, c.c_size_t(len(text)))
        return result

    call("_ZN10tensorflow21DisableXlaCompilationEv")
    status, graph, options = map(call, ("TF_NewStatus", "TF_NewGraph", "TF_NewSessionOptions"))
    tags = (c.c_char_p * 1)(b"serve")
    session = call(
        "TF_LoadSessionFromSavedModel", options, None, folder.encode(), tags, 1, graph, None, status
    )
    check()

    inputs = (_Endpoint * len(feeds))(*(endpoint(feed[0]) for feed in feeds))
    values = (c.c_void_p * len(feeds))(*(tensor(*feed[1:]) for feed in feeds))
    output = c.c_void_p()
    call(
        "TF_SessionRun", session, None, inputs, values, len(feeds),
        c.byref(endpoint(fetch)), c.byref(output), 1, None, 0, None, status,
    )  # fmt: skip
    check()
    count = call("TF_TensorElementCount", output, returns=c.c_int64)
    return c.cast(call("TF_TensorData", output), c.POINTER(c.c_float))[:count]


if __name__ == "__main__":
    json.dump(_run(*json.load(sys.stdin)), sys.stdout)
