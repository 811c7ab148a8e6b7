"""A model on a TensorFlow Serving server."""

import functools
import urllib.parse
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.features import Raw
from tfctr.io._open import SourceLike
from tfctr.serving import _description, _transports
from tfctr.serving._predictor import Columns, Predictor, shape_of

_TRANSPORTS: dict[str, type[_transports.Rest | _transports.Grpc]] = {
    "http": _transports.Rest,
    "https": _transports.Rest,
    "grpc": _transports.Grpc,
    "grpcs": _transports.Grpc,
}


class Client(Predictor):
    """Scores raw rows on a server, as `tfctr.serving.load` does in process.

    It learns the features from the server, so it needs no spec, and learns them again if a new
    version has others. A failure is a `ServingError` with the server's own words.

    Args:
        url: `http://host:8501` for REST, or `grpc://host:8500`, which needs `tfctr[grpc]`. With
            TLS, `https://` or `grpcs://`.
        model: The model's name on the server.
        version: A version; by default the one that is being served.
        timeout: How many seconds each request may take.
        batch_size: The most rows, or candidates, in a request.
        separator: What joins the items of a list column, for an export that does not say.
    """

    _warns_of_drift = False  # It would double the requests of a program that serves users.

    def __init__(
        self,
        url: str,
        model: str,
        *,
        version: int | None = None,
        timeout: float = 10.0,
        batch_size: int = 512,
        separator: str = "|",
    ) -> None:
        scheme = urllib.parse.urlsplit(url).scheme
        if scheme not in _TRANSPORTS:
            raise _checks.invalid("url", "like 'http://host:8501' or 'grpc://host:8500'", url)
        version = _checks.optional_integer("version", version, minimum=0)
        self._server = _TRANSPORTS[scheme](url, model, version, _checks.number("timeout", timeout))
        self._batch_size = _checks.integer("batch_size", batch_size)
        self._separator = separator

    def predict(self, source: SourceLike) -> Any:
        return self._on_any_version(super().predict, source)

    def rank(self, context: SourceLike, candidates: SourceLike) -> Any:
        return self._on_any_version(super().rank, context, candidates)

    @property
    def _signatures(self) -> Mapping[str, Any]:
        return self._metadata[0]

    @property
    def description(self) -> _description.Description:
        return self._metadata[1]

    def run(self, signature: str, inputs: Mapping[str, np.ndarray]) -> Columns:
        try:
            return self._server.predict(signature, inputs, self._signatures[signature].outputs)
        except _transports.ServingError:
            vars(self).pop("_metadata", None)  # A new version may take other inputs.
            raise

    def _on_any_version(self, score: Callable[..., Any], *sources: SourceLike) -> Any:
        """Starts again, once, if a request was refused because the version has changed."""
        before = self._signatures
        try:
            return score(*sources)
        except _transports.ServingError as error:
            if isinstance(error, _transports.NoAnswer) or self._signatures == before:
                raise
        return score(*sources)

    @functools.cached_property
    def _metadata(self) -> tuple[Mapping[str, Any], _description.Description]:
        found = self._server.signatures()
        if _description.SIGNATURE in found:
            return found, _description.from_json(found[_description.SIGNATURE].method_name)
        inputs = sorted(found["serving_default"].inputs.items())
        columns = [_description.Column(name, self._raw(tensor)) for name, tensor in inputs]
        return found, _description.Description(columns, {})

    def _raw(self, tensor: Any) -> Raw:
        if tensor.dtype == tf.string.as_datatype_enum:
            return Raw(tf.string, separator=self._separator)  # It reads single values too.
        return Raw(tf.float32, shape[1] if (shape := shape_of(tensor))[1:] else None)
