"""What the server reads beside the model: warm-up requests and batching parameters."""

import pathlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import tensorflow as tf

from tfctr.features import Feature
from tfctr.serving import _requests
from tfctr.serving._names import Signature
from tfctr.serving._signatures import Settings

WARM_UP_FILE = "assets.extra/tf_serving_warmup_requests"
BATCHING_FILE = "batching_params.pbtxt"

_LOG_FIELDS = {"classify": 2, "regress": 3, "predict": 6}  # Of `PredictionLog`.


def write(
    folder: pathlib.Path,
    features: Sequence[Feature],
    signatures: Mapping[str, Signature],
    settings: Settings,
) -> None:
    with tf.io.TFRecordWriter(str(folder / WARM_UP_FILE)) as writer:
        for record in _warm_up(features, signatures, settings):
            writer.write(record)
    sizes = settings.xla_batch_sizes
    (folder / BATCHING_FILE).write_text(
        f"max_batch_size {{ value: {max(sizes, default=1024)} }}\n"
        "batch_timeout_micros { value: 1000 }\n"
        "max_enqueued_batches { value: 100 }\n"
        + "".join(f"allowed_batch_sizes: {size}\n" for size in sizes)
    )


def _warm_up(
    features: Sequence[Feature], signatures: Mapping[str, Signature], settings: Settings
) -> Iterator[bytes]:
    for rows in settings.xla_batch_sizes or (1, 16):
        columns = _requests.placeholders(features, rows)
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
