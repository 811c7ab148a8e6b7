"""Has a model's `Counts` count the rows that `fit` is about to train on."""

import functools
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfctr._distribute import _replicas
from tfctr.data._batching import batches_of
from tfctr.data._dataset import Batches
from tfctr.layers import Counts
from tfctr.layers._spec_layer import all_layers
from tfctr.models._inputs import Arguments

_ROWS = 16_384


def counts_of(model: keras.layers.Layer) -> list[Counts]:
    return [layer for layer in all_layers(model) if isinstance(layer, Counts)]


def count(model: keras.Model, strategy: Any, call: Arguments) -> None:
    """Frozen counts stay as they are. So do any that are given a generator, which is read once."""
    layers = [layer for layer in counts_of(model) if layer.trainable]
    if not layers or (batches := _batches(strategy, call)) is None:
        return
    is_ours = isinstance(call["x"], Batches)
    is_shared = is_ours and _replicas.num_workers(strategy) > 1
    gather = functools.partial(_gathered, strategy) if is_shared else None
    for layer in layers:
        layer.update(batches, endless=bool(call["steps_per_epoch"]) and not is_ours, gather=gather)


def _batches(strategy: Any, call: Arguments) -> tf.data.Dataset | None:
    x, y = call["x"], call["y"]
    if isinstance(x, Mapping) and y is not None:
        rows = int(len(x["ids"]) * (1 - call["validation_split"]))
        given = [part for part in (x, y, call["sample_weight"]) if part is not None]
        arrays = tuple(
            {k: np.asarray(a)[:rows] for k, a in p.items()}
            if isinstance(p, Mapping)
            else np.asarray(p)[:rows]
            for p in given
        )
        return batches_of(arrays, _ROWS)
    if not (isinstance(x, tf.data.Dataset) and isinstance(x.element_spec, tuple)):
        return None
    if isinstance(x, Batches):
        return x.unsampled(_replicas.worker(strategy), _ROWS)
    steps = call["steps_per_epoch"]
    return (x.take(steps * call["epochs"]) if steps else x).rebatch(_ROWS)


def _gathered(strategy: Any, array: np.ndarray) -> list[np.ndarray]:
    """Every worker's array. Their lengths may differ, and they travel as exact 32-bit words."""
    lengths = _replicas.from_all_workers(strategy, len(array)).astype(np.int64)
    padded = np.zeros((lengths.max() + 1, *array.shape[1:]), array.dtype)
    padded[: len(array)] = array
    each = _replicas.from_all_workers(strategy, padded.view(np.int32)).astype(np.int32)
    return [x.view(array.dtype)[:length] for x, length in zip(each, lengths, strict=True)]
