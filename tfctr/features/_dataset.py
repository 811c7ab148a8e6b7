"""From a source to a `tf.data.Dataset` of encoded batches."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from tfctr.features import _columns, _text
from tfctr.features._encoder import tokenize
from tfctr.features._kinds import TextFeature
from tfctr.features._labels import LabelReader, read_weights
from tfctr.features._records import Records
from tfctr.io import Source
from tfctr.io._source import Block

if TYPE_CHECKING:
    from tfctr.features._spec import FeatureSpec


def encode_source(spec: "FeatureSpec", source: Source, labelled: bool) -> Records:
    """Reads, checks and encodes every row, so that bad data fails here and not inside `fit`."""
    label, weight = (spec.label, spec.weight) if labelled else (None, None)
    layout = [(name, t.dtype.as_numpy_dtype, t.shape[1:]) for name, t in spec.tensors.items()]
    layout += [("label", np.float32, (1,))] * bool(label) + [("weight", np.float32)] * bool(weight)
    records = Records(np.dtype(layout))
    labels = LabelReader(label) if label else None
    binary = spec.label_statistics is not None and spec.label_statistics.binary

    columns = [*spec.field_names, *filter(None, [label, weight])]
    for block in _columns.read_rows(source, columns, spec.label):
        rows = np.empty(len(block), records.dtype)
        for name, tensor in _encode(spec, block).items():
            rows[name] = tensor.numpy()
        if labels:
            rows["label"][:, 0] = labels.read_binary(block) if binary else labels.read(block)
        if weight:
            rows["weight"] = read_weights(block, weight)
        records.append(rows)
    return records


def batches(records: Records, marker: str, batch_size: int, seed: int | None) -> tf.data.Dataset:
    """Batches the records: in order if `seed` is None, or else shuffled anew for each epoch."""
    names = [name for name in records.dtype.names or () if name != marker]
    kinds = [records.dtype[name] for name in names]

    def read(epoch: np.int64, index: np.int64) -> list[np.ndarray]:
        if seed is None:
            rows = records.window(int(index))
        else:
            rows = records.shuffled_window(int(index), int(epoch) % 2**63)
        return [np.ascontiguousarray(rows[name]) for name in names]

    def load(epoch: tf.Tensor, index: tf.Tensor) -> Any:
        arrays = tf.numpy_function(read, [epoch, index], [kind.base for kind in kinds])
        x = {
            name: tf.ensure_shape(array, [None, *kind.shape])
            for name, array, kind in zip(names, arrays, kinds, strict=True)
        }
        targets = [x.pop(name) for name in ("label", "weight") if name in x]
        x[marker] = x["values"][:, :0]
        return (x, *targets) if targets else x

    count = records.num_windows
    epochs = tf.data.Dataset.random(seed or 0, rerandomize_each_iteration=True).take(1)
    windows = epochs.flat_map(
        _plain(lambda epoch: tf.data.Dataset.from_tensor_slices(([epoch] * count, tf.range(count))))
    )
    cardinality = tf.data.experimental.assert_cardinality(math.ceil(len(records) / batch_size))
    dataset = windows.map(_plain(load)).prefetch(1).rebatch(batch_size).apply(cardinality)

    options = tf.data.Options()
    options.autotune.enabled = False  # Its thread can hold up the end of an epoch for seconds.
    return dataset.prefetch(2).with_options(options)


_plain = tf.autograph.experimental.do_not_convert


def _encode(spec: "FeatureSpec", block: Block) -> dict[str, tf.Tensor]:
    tokens = []
    with tf.device("CPU"):
        for feature in spec.encoder.text_features:
            cells = _columns.read_text(block, feature).dictionary_encode()
            distinct = tokenize(feature, _text.to_tensor(cells.dictionary))
            tokens.append(distinct.numpy().take(cells.indices, axis=0))
        numbers = {
            feature.name: _columns.read_floats(block, feature)
            for feature in spec.features
            if not isinstance(feature, TextFeature)
        }
        return spec.encoder.encode(tokens, numbers)
