"""Runs a SavedModel as TensorFlow Serving does: in the C++ loader, with XLA off."""

import functools
import os
import pathlib
import pickle
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

import tfctr

LIBRARY = pathlib.Path(tf.__file__).parent / "libtensorflow_cc.so.2"

# Long-established core ops. A server lags TensorFlow, so think before adding to these.
ALLOWED_OPS = set(pathlib.Path(__file__).with_name("serving_ops.txt").read_text().split())


@functools.cache
def runtime(library=LIBRARY, xla=False):
    """Starts a process with the C++ library, and returns a function that calls its methods."""
    script = pathlib.Path(__file__).with_name("cpp_runtime.py")
    process = subprocess.Popen(
        [sys.executable, "-I", "-S", script, library, str(xla)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # A stock server has the default allocator, which importing tfctr has changed here.
        env={**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3", "TF_CPU_ALLOCATOR_USE_BFC": "false"},
    )
    lock = threading.Lock()

    def call(method, *arguments):
        with lock:
            pickle.dump((method, arguments), process.stdin)
            process.stdin.flush()
            reply = pickle.load(process.stdout)
        if isinstance(reply, Exception):
            raise reply
        return reply

    return call


class Model:
    """A loaded version. A request that fails is a `RuntimeError`."""

    def __init__(self, folder, **options):
        self._folder, self._call = str(folder), runtime(**options)
        self._call("load", self._folder)
        self.signatures = meta_graph(folder).signature_def

    def run(self, signature, inputs):
        results = self._run(signature, inputs, 1)[0]
        arrays = (np.array(x, tf.as_dtype(t).as_numpy_dtype).reshape(s) for t, s, x in results)
        return dict(zip(self.signatures[signature].outputs, arrays, strict=True))

    def score(self, inputs, signature="serving_default"):
        (scores,) = self.run(signature, inputs).values()
        return scores

    def seconds(self, signature, inputs, repeats):
        return self._run(signature, inputs, repeats)[1]

    def _run(self, name, inputs, repeats):
        signature = self.signatures[name]
        assert set(signature.inputs) == set(inputs)
        feeds = {}
        for key, info in signature.inputs.items():
            array = np.array(inputs[key], object)
            values = [x.encode() if isinstance(x, str) else x for x in array.ravel()]
            values = values if info.dtype == tf.string else list(map(float, values))
            feeds[info.name] = info.dtype, array.shape, values
        fetches = [info.name for info in signature.outputs.values()]
        return self._call("run", self._folder, feeds, fetches, repeats)


def as_request(spec, rows):
    """A table as a client would send it: text for categories, `""` and NaN for missing."""
    frame = rows.to_pandas() if hasattr(rows, "to_pandas") else rows
    columns = {}
    for feature in spec.features:
        cells = frame[feature.name]
        if isinstance(feature, tfctr.Vector):
            columns[feature.name] = np.array(list(cells), np.float32)
        elif isinstance(feature, tfctr.Numeric):
            columns[feature.name] = np.array(pd.to_numeric(cells), np.float32)
        else:
            columns[feature.name] = np.array(["" if pd.isna(x) else str(x) for x in cells], object)
    return columns


def score_rows(folder, spec, rows, **options):
    return Model(folder, **options).score(as_request(spec, rows))


def meta_graph(folder):
    data = pathlib.Path(folder, "saved_model.pb").read_bytes()
    return saved_model_pb2.SavedModel.FromString(data).meta_graphs[0]


def ops(folder):
    graph = meta_graph(folder).graph_def
    nodes = [*graph.node, *(node for f in graph.library.function for node in f.node_def)]
    assert not any(node.attr["_XlaMustCompile"].b for node in nodes)
    return {node.op for node in nodes}
