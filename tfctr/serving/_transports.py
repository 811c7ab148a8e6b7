"""The server's two protocols."""

import base64
import json
import time
import urllib.parse
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import requests
import tensorflow as tf
from google.protobuf import json_format

from tfctr._utils import _optional
from tfctr.serving._predictor import Columns


class ServingError(RuntimeError):
    """The server refused a request, or did not answer in time."""


class NoAnswer(ServingError):
    """The second of those."""


class Rest:
    def __init__(self, url: str, model: str, version: int | None, timeout: float) -> None:
        self._url = f"{url.rstrip('/')}/v1/models/{urllib.parse.quote(model, safe='')}"
        self._url += "" if version is None else f"/versions/{version}"
        self._timeout = timeout
        self._session = requests.Session()

    def signatures(self) -> dict[str, Any]:
        found = self._send("GET", "/metadata")["metadata"]["signature_def"]["signature_def"]
        return {
            name: json_format.ParseDict(
                value, tf.compat.v1.MetaGraphDef().signature_def[name], True
            )
            for name, value in found.items()
        }

    def predict(
        self, signature: str, inputs: Mapping[str, np.ndarray], outputs: Mapping[str, Any]
    ) -> Columns:
        # The server wants a bare NaN, which `requests` would refuse to write.
        body = {"signature_name": signature, "inputs": {k: x.tolist() for k, x in inputs.items()}}
        text = json.dumps(body, default=lambda data: {"b64": base64.b64encode(data).decode()})
        reply = self._send("POST", ":predict", text)["outputs"]
        named = reply if isinstance(reply, dict) else dict.fromkeys(list(outputs)[:1], reply)
        _require(outputs, named)
        return {
            k: np.array(named[k], tf.as_dtype(t.dtype).as_numpy_dtype) for k, t in outputs.items()
        }

    def _send(self, method: str, suffix: str, body: str | None = None) -> Any:
        try:
            reply = self._session.request(
                method, self._url + suffix, data=body, timeout=self._timeout
            )
        except requests.RequestException as error:
            raise NoAnswer(f"The server did not answer: {error}") from None
        if not reply.ok:
            is_json = "json" in reply.headers.get("Content-Type", "")
            reason = reply.json().get("error", reply.text) if is_json else reply.text
            raise ServingError(f"HTTP {reply.status_code}: {reason}")
        return json.loads(reply.content)


class Grpc:
    def __init__(self, url: str, model: str, version: int | None, timeout: float) -> None:
        self._grpc = _optional.require("grpc", "grpc")
        self._metadata, self._predict, service = (
            _optional.require(f"tensorflow_serving.apis.{name}", "grpc")
            for name in ("get_model_metadata_pb2", "predict_pb2", "prediction_service_pb2_grpc")
        )
        address, options = urllib.parse.urlsplit(url), [("grpc.max_receive_message_length", -1)]
        if address.scheme == "grpcs":
            tls = self._grpc.ssl_channel_credentials()
            channel = self._grpc.secure_channel(address.netloc, tls, options)
        else:
            channel = self._grpc.insecure_channel(address.netloc, options)
        self._stub = service.PredictionServiceStub(channel)
        self._model = {"name": model, "version": None if version is None else {"value": version}}
        self._timeout = timeout

    def signatures(self) -> dict[str, Any]:
        request = self._metadata.GetModelMetadataRequest(
            model_spec=self._model, metadata_field=["signature_def"]
        )
        found = self._metadata.SignatureDefMap()
        self._send(self._stub.GetModelMetadata, request).metadata["signature_def"].Unpack(found)
        return dict(found.signature_def)

    def predict(
        self, signature: str, inputs: Mapping[str, np.ndarray], outputs: Mapping[str, Any]
    ) -> Columns:
        request = self._predict.PredictRequest(
            model_spec={**self._model, "signature_name": signature},
            inputs={name: tf.make_tensor_proto(x) for name, x in inputs.items()},
        )
        reply = self._send(self._stub.Predict, request)
        _require(outputs, reply.outputs)
        return {name: tf.make_ndarray(reply.outputs[name]) for name in outputs}

    def _send(self, method: Callable[..., Any], request: Any) -> Any:
        """A server whose threads are all busy refuses at once, and is asked again in a moment."""
        deadline, pause = time.monotonic() + self._timeout, 0.002
        while True:
            try:
                return method(request, timeout=deadline - time.monotonic())
            except self._grpc.RpcError as error:
                code, details = error.code().name, error.details()
            is_busy = code == "RESOURCE_EXHAUSTED" and "Threadpool" in details
            if not is_busy or time.monotonic() + pause > deadline:
                is_silent = is_busy or code in ("DEADLINE_EXCEEDED", "UNAVAILABLE")
                raise (NoAnswer if is_silent else ServingError)(f"{code}: {details}")
            time.sleep(pause)
            pause = min(2 * pause, 0.1)


def _require(expected: Mapping[str, Any], found: Mapping[str, Any]) -> None:
    if set(expected) != set(found):
        raise ServingError(f"The server gave other outputs than {sorted(expected)}.")
