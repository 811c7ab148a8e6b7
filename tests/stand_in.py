"""Stands in for `tensorflow_model_server` where there is none, on loopback.

It runs the C++ loader, replays the warm-up file, and is as strict with requests as the server's
source says that it is. `test_server.py` passes on both. It has no batching of its own, and no GPU.
"""

import base64
import concurrent.futures
import contextlib
import http.server
import json
import pathlib
import re
import threading

import grpc
import numpy as np
import tensorflow as tf
from google.protobuf import json_format
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    predict_pb2,
    prediction_log_pb2,
    prediction_service_pb2_grpc,
)

from tests import cpp_loader


class Servable(prediction_service_pb2_grpc.PredictionServiceServicer):
    def __init__(self, name, base):
        self.name, self.base, self.version = name, pathlib.Path(base), None
        self.load_newest()

    def load_newest(self):
        folder = max(self.base.glob("[0-9]*"), key=lambda path: int(path.name))
        if self.version == int(folder.name):
            return
        self.version, self.model = int(folder.name), cpp_loader.Model(folder)
        self.warmed = []
        records = list(tf.data.TFRecordDataset(folder / "assets.extra/tf_serving_warmup_requests"))
        assert len(records) <= 1000
        for record in records:
            log = prediction_log_pb2.PredictionLog.FromString(record.numpy())
            kind = log.WhichOneof("log_type")
            request = getattr(log, kind).request
            signature = request.model_spec.signature_name
            if kind == "predict_log":
                self.run(signature, {k: tf.make_ndarray(x) for k, x in request.inputs.items()})
            else:
                examples = [x.SerializeToString() for x in request.input.example_list.examples]
                self.run(signature, {"inputs": examples})
            self.warmed.append(signature)

    def check(self, name, version):
        self.load_newest()
        if name != self.name or version not in (None, self.version):
            raise LookupError(f"Servable not found for request: Latest({name})")

    def run(self, signature, inputs):
        if set(inputs) != set(self.signature(signature).inputs):
            raise RuntimeError("input tensor alias not found in signature")
        return self.model.run(signature, inputs)

    def signature(self, name):
        if name not in self.model.signatures:
            raise RuntimeError(f'Serving signature name: "{name}" not found in signature def')
        return self.model.signatures[name]

    def metadata(self):
        return get_model_metadata_pb2.SignatureDefMap(signature_def=self.model.signatures)

    def GetModelMetadata(self, request, context):
        with self._answering(request, context):
            assert list(request.metadata_field) == ["signature_def"]
            reply = get_model_metadata_pb2.GetModelMetadataResponse()
            reply.metadata["signature_def"].Pack(self.metadata())
            return reply

    def Predict(self, request, context):
        with self._answering(request, context):
            name = request.model_spec.signature_name or "serving_default"
            for key, info in self.signature(name).inputs.items():
                if key in request.inputs and request.inputs[key].dtype != info.dtype:
                    raise RuntimeError(f"Expects arg to be {tf.as_dtype(info.dtype).name}")
            outputs = self.run(name, {k: tf.make_ndarray(x) for k, x in request.inputs.items()})
            return predict_pb2.PredictResponse(
                outputs={k: tf.make_tensor_proto(x) for k, x in outputs.items()}
            )

    @contextlib.contextmanager
    def _answering(self, request, context):
        spec = request.model_spec
        try:
            self.check(spec.name, spec.version.value if spec.HasField("version") else None)
            yield
        except LookupError as error:
            context.abort(grpc.StatusCode.NOT_FOUND, str(error))
        except RuntimeError as error:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))

    def rest(self, method, body):
        if not method:
            status = {"version": str(self.version), "state": "AVAILABLE"}
            return {"model_version_status": [status]}
        if method == "/metadata":
            signatures = json_format.MessageToDict(
                self.metadata(), preserving_proto_field_name=True
            )
            return {"metadata": {"signature_def": signatures}}
        name = body.get("signature_name") or "serving_default"
        if method == ":predict":
            return self._rest_predict(name, body)
        context = _example(body.get("context", {}))
        outputs = self.run(name, {"inputs": [context + _example(x) for x in body["examples"]]})
        if method == ":regress":
            return {"results": outputs["outputs"].tolist()}
        rows = zip(outputs["classes"].tolist(), outputs["scores"].tolist(), strict=True)
        return {"results": [[[c.decode(), s] for c, s in zip(*row, strict=True)] for row in rows]}

    def _rest_predict(self, name, body):
        wanted = self.signature(name).inputs
        if ("instances" in body) == ("inputs" in body):
            raise RuntimeError("Not formatted correctly: expecting only 'inputs' or 'instances'")
        if len(wanted) == 1:
            body = _named(body, *wanted)
        if rows := body.get("instances"):
            if any(row.keys() != set(wanted) for row in rows):
                raise RuntimeError(
                    "Failed to process element: a key is missing or has no named input"
                )
            columns = {key: [row[key] for row in rows] for key in wanted}
        elif not (columns := body.get("inputs", {})).keys() >= set(wanted):
            raise RuntimeError("Missing named input")
        outputs = self.run(name, {k: _values(columns[k], info.dtype) for k, info in wanted.items()})
        named = {key: x.tolist() for key, x in outputs.items()}
        if len(named) == 1:
            return {"predictions" if rows else "outputs": named.popitem()[1]}
        by_row = [dict(zip(named, row, strict=True)) for row in zip(*named.values(), strict=True)]
        return {"predictions": by_row} if rows else {"outputs": named}


def _named(body, name):
    """A lone input may go without its name."""

    def named(x):
        return x if isinstance(x, dict) and "b64" not in x else {name: x}

    if "inputs" in body:
        return {"inputs": named(body["inputs"])}
    return {"instances": list(map(named, body["instances"]))}


def _values(value, dtype):
    if isinstance(value, list):
        items = [_values(item, dtype) for item in value]
        if len({np.shape(item) for item in items}) > 1:
            raise RuntimeError("Expecting tensors of one shape")
        return items
    if dtype == tf.string and isinstance(value, dict):
        return base64.b64decode(value["b64"])
    if type(value) not in ((str,) if dtype == tf.string else (int, float)):
        raise RuntimeError(f"JSON Value: {json.dumps(value)} is not of expected type")
    return value


def _example(values):
    example = tf.train.Example()
    for name, value in values.items():
        feature = example.features.feature[name]
        for item in value if isinstance(value, list) else [value]:
            kind = {float: "float_list", int: "int64_list", bool: "int64_list"}.get(type(item))
            item = +item if kind else _values(item, tf.string)
            if feature.WhichOneof("kind") not in (None, kind := kind or "bytes_list"):
                raise RuntimeError(f"Got different types of value for feature: {name}")
            getattr(feature, kind).value.append(item.encode() if isinstance(item, str) else item)
    return example.SerializeToString()


@contextlib.contextmanager
def serve(name, base):
    """Yields the REST port and the gRPC port."""
    servable = Servable(name, base)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            try:
                path = re.fullmatch(r"/v1/models/([^/:]+)(?:/versions/(\d+))?(.*)", self.path)
                servable.check(path[1], path[2] and int(path[2]))
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, reply = 200, servable.rest(path[3], json.loads(body or "{}"))
            except (LookupError, RuntimeError, json.JSONDecodeError) as error:
                status, reply = (
                    404 if isinstance(error, LookupError) else 400,
                    {"error": str(error)},
                )
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_POST = do_GET

        def log_message(self, *args):
            pass

    rpc = grpc.server(concurrent.futures.ThreadPoolExecutor(1))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(servable, rpc)
    port = rpc.add_insecure_port("127.0.0.1:0")
    rpc.start()
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as rest:
        threading.Thread(target=rest.serve_forever, daemon=True).start()
        try:
            yield rest.server_port, port
        finally:
            rest.shutdown()
            rpc.stop(None)
