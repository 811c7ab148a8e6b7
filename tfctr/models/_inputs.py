"""Turns what `fit`, `evaluate` and `predict` are given into what Keras takes."""

import math
import os
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.data._dataset import Batches
from tfctr.features import _drift
from tfctr.features._spec import FeatureSpec
from tfctr.layers._spec_layer import SpecLayer, all_layers

Arguments = dict[str, Any]


def spec_of(model: keras.Model) -> FeatureSpec | None:
    """The spec whose batches a model takes, if it does."""
    specs = (layer.spec for layer in all_layers(model) if isinstance(layer, SpecLayer))
    names = {tensor.name for tensor in model.inputs}
    return next((spec for spec in specs if spec.marker in names), None)


def encode(spec: FeatureSpec | None, call: Arguments, *, labels: bool) -> None:
    """Replaces a raw source in `call["x"]` by batches, or by arrays if it comes with others."""
    if spec is None or not _is_raw(source := call["x"]):
        return
    alone = call.get("y") is None and call.get("sample_weight") is None
    if alone and not call.get("validation_split"):
        size, shuffle = call["batch_size"], bool(call.get("shuffle"))
        call["x"] = spec.dataset(source, size, shuffle=shuffle, labels=labels)
        return
    batches = spec.dataset(source, labels=call["y"] is None)
    arrays = tf.nest.map_structure(lambda *parts: np.concatenate(parts), *batches)
    call["x"], y, weights = keras.utils.unpack_x_y_sample_weight(arrays)
    call["y"] = call["y"] if y is None else y
    call["sample_weight"] = _product(weights, call["sample_weight"])
    call["batch_size"] = call["batch_size"] or 128


def encode_validation(spec: FeatureSpec | None, call: Arguments) -> None:
    if (data := call["validation_data"]) is None:
        return
    # As in Keras, a tuple is `(x, y)` or `(x, y, weights)`, unless it holds paths.
    is_tuple = isinstance(data, tuple) and not isinstance(data[0], str | os.PathLike)
    is_tuple |= isinstance(data, list) and not _is_raw(data)
    x, y, weights = keras.utils.unpack_x_y_sample_weight(data if is_tuple else (data,))
    size = call["validation_batch_size"] or call["batch_size"]
    valid = {"x": x, "y": y, "sample_weight": weights, "batch_size": size}
    encode(spec, valid, labels=True)
    x, y, weights = valid["x"], valid["y"], normalized(valid["sample_weight"])
    call["validation_data"] = x if y is None else (x, y, weights)


def warn_of_drift(spec: FeatureSpec, batches: Batches) -> None:
    if len((rows := batches.rows.sample(_drift.SAMPLE_ROWS))["ids"]) >= _drift.MIN_ROWS:
        monitor = spec.monitor()
        monitor.add(rows)
        monitor.warn()


def weigh_classes(spec: FeatureSpec | None, call: Arguments) -> None:
    """Moves `class_weight` into the rows' own weights, whose mean it leaves at about 1."""
    if not (given := call["class_weight"]):
        return
    x, y = call["x"], call["y"]
    if spec and len(spec.targets) > 1:
        raise _checks.invalid("class_weight", "left out with several labels", given)
    weights = {int(c): _checks.number("class_weight", w) for c, w in given.items()}
    if y is not None:
        call["sample_weight"] = _product(call["sample_weight"], _by_class(np.asarray(y), weights))
        call["class_weight"] = None
        return
    # Reading a stream for its click rate would use it up.
    weights = {0: 1.0, 1: 1.0, **weights}
    rate = spec.label_statistics.mean if spec and spec.label_statistics else 0.5
    if not (mean := (1 - rate) * weights[0] + rate * weights[1]):
        raise _checks.invalid("class_weight", "above 0 for some class", given)
    call["class_weight"] = {c: w / mean for c, w in weights.items()}

    def weigh(x: Any, y: Any = None, own: Any = None) -> Any:
        if y is None:
            return x
        factors = tf.cast(_by_class(y, weights) / mean, tf.float32)
        return x, y, factors if own is None else factors * tf.reshape(own, [-1])

    if isinstance(x, tf.data.Dataset):
        call["x"], call["class_weight"] = x.map(weigh), None


def normalized(weights: Any) -> Any:
    """Sample weights over their mean. Keras's loss grows with them, and the penalties do not."""
    if weights is None:
        return None
    if isinstance(weights, Mapping):
        return {name: normalized(own) for name, own in weights.items()}
    if isinstance(weights, list | tuple) and weights and np.size(weights[0]) > 1:
        return type(weights)(map(normalized, weights))
    array = np.asarray(weights, np.float64)
    if not (array.min() >= 0 and 0 < array.mean() < math.inf):
        raise ValueError("`sample_weight` must be finite, at least 0, and above 0 in some row.")
    return (array / array.mean()).astype(np.float32)


def _by_class(y: Any, weights: dict[int, float]) -> tf.Tensor:
    one_hot = len(y.shape) > 1 and y.shape[-1] > 1
    classes = tf.cast(tf.argmax(y, -1) if one_hot else tf.reshape(y, [-1]), tf.float64)
    result = tf.ones_like(classes)
    for label, weight in weights.items():
        result = tf.where(tf.round(classes) == label, tf.constant(weight, tf.float64), result)
    return result


def _product(first: Any, second: Any) -> Any:
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, Mapping):
        own = second if isinstance(second, Mapping) else dict.fromkeys(first, second)
        return {name: _product(weights, own.get(name)) for name, weights in first.items()}
    return np.ravel(first) * np.ravel(second)


def _is_raw(data: Any) -> bool:
    """Whether this is a source, and not batches, arrays or a generator of them."""
    if isinstance(data, tf.data.Dataset):
        element = data.element_spec
        data = element[0] if isinstance(element, tuple) else element
        return isinstance(data, Mapping) and _is_raw(data)
    if isinstance(data, list | tuple):
        return all(map(_is_raw, data))
    if isinstance(data, Mapping):
        return not {"ids", "values", "keys"} <= data.keys()
    is_table = any(hasattr(type(data), name) for name in ("column_names", "columns"))
    return is_table or isinstance(data, str | os.PathLike)
