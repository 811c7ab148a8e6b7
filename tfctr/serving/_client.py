"""A model on a TensorFlow Serving server."""

import functools
import urllib.parse
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.features._kinds import Feature, MultiValued, Numeric, Vector
from tfctr.serving import _transports
from tfctr.serving._predictor import Columns, Predictor, shape_of

_TRANSPORTS: dict[str, type[_transports.Rest | _transports.Grpc]] = {
    "http": _transports.Rest,
    "https": _transports.Rest,
    "grpc": _transports.Grpc,
    "grpcs": _transports.Grpc,
}


class Client(Predictor):
    """Scores raw rows on a server, as `tfctr.serving.load` does in process.

    It learns the inputs from the server, so it needs no spec. A failure is a `ServingError` with
    the server's own words.

    Args:
        url: `http://host:8501` for REST, or `grpc://host:8500`, which needs `tfctr[grpc]`. With
            TLS, `https://` or `grpcs://`.
        model: The model's name on the server.
        version: A version; by default the one that is being served.
        timeout: How many seconds each request may take.
        batch_size: The most rows, or candidates, in a request. A batching server refuses more than
            its `max_batch_size`, which is 1000 by default.
        separator: What joins the items of a list column, as in the model's `MultiValued`.
    """

    def __init__(
        self,
        url: str,
        model: str,
        *,
        version: int | None = None,
        timeout: float = 10.0,
        batch_size: int = 512,
        separator: str = MultiValued.separator,
    ) -> None:
        scheme = urllib.parse.urlsplit(url).scheme
        if scheme not in _TRANSPORTS:
            raise _checks.invalid("url", "like 'http://host:8501' or 'grpc://host:8500'", url)
        version = _checks.optional_integer("version", version, minimum=0)
        self._server = _TRANSPORTS[scheme](url, model, version, _checks.number("timeout", timeout))
        self._batch_size = _checks.integer("batch_size", batch_size)
        self._separator = separator

    @functools.cached_property
    def signatures(self) -> Mapping[str, Any]:
        return self._server.signatures()

    @property
    def features(self) -> Sequence[Feature]:
        inputs = self.signatures["serving_default"].inputs
        return [self._feature(name, tensor) for name, tensor in sorted(inputs.items())]

    def run(self, signature: str, inputs: Mapping[str, np.ndarray]) -> Columns:
        try:
            return self._server.predict(signature, inputs, self.signatures[signature].outputs)
        except _transports.ServingError:
            vars(self).pop("signatures", None)  # A new version may take other inputs.
            raise

    def _feature(self, name: str, tensor: Any) -> Feature:
        if tensor.dtype == tf.string.as_datatype_enum:
            return MultiValued(name, separator=self._separator)  # It reads single values too.
        return Vector(name, shape[1]) if len(shape := shape_of(tensor)) > 1 else Numeric(name)
