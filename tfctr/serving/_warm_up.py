"""The made-up requests that the server replays when it loads a version."""

import pathlib
from collections.abc import Iterator, Mapping

import numpy as np
import tensorflow as tf

from tfctr.serving import _requests
from tfctr.serving._names import Signature
from tfctr.serving._settings import Settings

FILE = "assets.extra/tf_serving_warmup_requests"

_LOG_FIELDS = {"classify": 2, "regress": 3, "predict": 6}  # Of `PredictionLog`.


def write(folder: pathlib.Path, signatures: Mapping[str, Signature], settings: Settings) -> None:
    with tf.io.TFRecordWriter(str(folder / FILE)) as writer:
        for record in _records(signatures, settings):
            writer.write(record)


def _records(signatures: Mapping[str, Signature], settings: Settings) -> Iterator[bytes]:
    """Each size that XLA compiles for gets the smallest request that is padded to it."""
    sizes = settings.xla_batch_sizes
    for rows in [size + 1 for size in (0, *sizes[:-1])] if sizes else (1, 16):
        columns = _requests.placeholders(settings.features, rows)
        examples = _requests.as_examples(columns)
        for name, signature in signatures.items():
            if signature.method != "predict":
                body = _field(2, _field(1, b"".join(_field(1, example) for example in examples)))
            elif name == "rank":
                body = _inputs(_requests.as_ranking(columns, settings.candidates))
            else:
                body = _inputs({"examples": examples} if name == "examples" else columns)
            request = _field(1, _field(3, name.encode())) + body
            yield _field(_LOG_FIELDS[signature.method], _field(1, request))


def _inputs(columns: Mapping[str, np.ndarray]) -> bytes:
    return b"".join(
        _field(2, _field(1, name.encode()) + _field(2, tf.make_tensor_proto(x).SerializeToString()))
        for name, x in columns.items()
    )


def _field(number: int, content: bytes) -> bytes:
    """A nested message, which is all that these protos are made of.

    Their classes come in a package that pins TensorFlow's version, so they are not imported. A
    `BytesList` encodes its value as field 1, and only that tag needs replacing.
    """
    return bytes([number << 3 | 2]) + tf.train.BytesList(value=[content]).SerializeToString()[1:]
