"""What a backup belongs to."""

import zlib
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from tfctr._distribute import _replicas
from tfctr._utils import _hashing
from tfctr.data._rows import EncodedRows
from tfctr.features._spec import FeatureSpec


def describe(model: keras.Model, spec: FeatureSpec | None, data: Any) -> dict[str, str]:
    """Digests of the spec, the log and the model. All workers must call it.

    Args:
        model: The model in training.
        spec: Its spec, if it has one.
        data: This worker's rows, or `(x, y)`. Another dataset may be a stream, and is not read.
    """
    owner = {"spec": spec.marker} if spec else {}
    if isinstance(data, EncodedRows):
        owner["log"] = str(_digest_of_rows(model.distribute_strategy, data))
    elif spec and isinstance(data[0], Mapping) and not isinstance(data[1], Mapping):
        owner["log"] = str(_digest(data[0]["keys"], data[1]))
    shapes = str([tuple(weight.shape) for weight in model.weights])
    return {**owner, "model": str(zlib.crc32(shapes.encode()))}


def _digest_of_rows(strategy: Any, rows: EncodedRows) -> int:
    total = 0
    for run in rows.runs(None) if rows.reading.encoding.labels else ():
        keys, labels = run["keys"], run["label"]
        if rows.reading.negative_rate < 1:  # Another job may keep other negatives.
            is_click = (labels[:, rows.reading.encoding.clicks] > 0).any(axis=1)
            keys, labels = keys[is_click], labels[is_click]
        total = (total + _digest(keys, labels)) % 2**48
    if _replicas.num_workers(strategy) > 1:
        total = sum(map(int, _replicas.from_all_workers(strategy, total)))
    return total % 2**48


def _digest(keys: Any, labels: Any) -> int:
    """A sum over rows, which depends neither on their order nor on how they are shared out."""
    bits = np.column_stack([np.asarray(labels, np.float32)]).view(np.int32)
    rows = np.sum(keys, axis=1) + bits.sum(axis=1, dtype=np.int64)
    return int(_hashing.mix(rows).numpy().sum()) % 2**48
