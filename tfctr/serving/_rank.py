"""Scores many candidates for each context, doing the context's work once."""

from collections.abc import Collection, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfctr.features import FeatureSpec
from tfctr.serving._runner import Runner


def encode(
    spec: FeatureSpec, columns: Mapping[str, tf.Tensor], candidates: Collection[str], n: tf.Tensor
) -> dict[str, tf.Tensor]:
    """Encodes each context once, and repeats it beside its `n` candidates."""
    with tf.device("CPU"):
        context, varying = (
            spec.encoder({k: x for k, x in columns.items() if (k in candidates) == side})
            for side in (False, True)
        )
    rows = tf.range(tf.shape(varying["ids"])[0]) // n
    batch = {}
    for name, mask in _varying(spec, candidates).items():
        joined = tf.concat([tf.gather(context[name], rows), varying[name]], axis=1)
        batch[name] = tf.gather(joined, np.argsort(np.argsort(mask, kind="stable")), axis=1)
    return spec.marked(batch)


def run(
    model: keras.Model,
    spec: FeatureSpec,
    candidates: Collection[str],
    batch: Mapping[str, tf.Tensor],
    n: tf.Tensor,
) -> Any:
    """Runs a model on what `encode` gave."""
    runner = Runner(n)
    for name, varies in _varying(spec, candidates).items():
        runner.mark(batch[name], ~varies)
    return runner.call(model, batch, training=False)


def _varying(spec: FeatureSpec, candidates: Collection[str]) -> dict[str, np.ndarray]:
    fields = np.array([field.feature.name in candidates for field in spec.fields])
    slots = np.repeat(fields, [len(field.slots) for field in spec.fields])
    return {"ids": slots, "values": slots, "keys": fields}
