"""Scores many candidates for each context, doing the context's work once."""

from collections.abc import Collection, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfctr.features._fields import by_slot
from tfctr.features._spec import FeatureSpec
from tfctr.layers import CrossLayerV2, HCNet, _graph
from tfctr.layers._hcnet_ranking import RankingHCNet


def encode(
    spec: FeatureSpec, columns: Mapping[str, tf.Tensor], candidates: Collection[str], n: tf.Tensor
) -> dict[str, tf.Tensor]:
    """Encodes each context once, and repeats it beside its `n` candidates."""
    with tf.device("CPU"):
        context, varying = (
            spec.encoder({k: x for k, x in columns.items() if (k in candidates) == side})
            for side in (False, True)
        )
    is_candidate = np.array([field.feature.name in candidates for field in spec.fields])
    slots = by_slot(spec.fields, is_candidate)
    rows = tf.range(tf.shape(varying["ids"])[0]) // n
    batch = {}
    for name, mask in {"ids": slots, "values": slots, "keys": is_candidate}.items():
        joined = tf.concat([tf.gather(context[name], rows), varying[name]], axis=1)
        batch[name] = tf.gather(joined, np.argsort(np.argsort(mask, kind="stable")), axis=1)
    return spec.marked(batch)


class Ranker:
    """Runs a model on rows of which each `n` in turn share their context.

    In a functional model it finds the matrix products that take the embeddings as they are, and
    any HCNet on them, and shares those. All other layers run as usual.
    """

    def __init__(self, model: keras.Model, spec: FeatureSpec, candidates: Collection[str]) -> None:
        self._model = model
        self._is_candidate = np.array([f.feature.name in candidates for f in spec.fields])
        self._graph = _graph.Graph(model, spec) if _graph.is_functional(model) else None
        steps = self._graph.steps if self._graph else []
        self._shared = {id(step): self._shared_entries(step) for step in steps}
        self._hcnets = {
            id(step): RankingHCNet(step.operation, self._is_candidate)
            for step in steps
            if isinstance(step.operation, HCNet) and self._shared[id(step)] is not None
        }

    def __call__(self, batch: Mapping[str, tf.Tensor], n: tf.Tensor) -> Any:
        if self._graph is None:
            return self._model(batch, training=False)

        def call(step: _graph.Step, *args: Any, **kwargs: Any) -> Any:
            layer, shared = step.operation, self._shared[id(step)]
            if shared is None:
                return layer(*args, **kwargs)
            if isinstance(layer, HCNet):
                return self._hcnets[id(step)](args[0], args[1], n)
            x = _PartlyShared(args[-1], shared, n)
            if isinstance(layer, CrossLayerV2):
                return layer.call(args[0], x)
            return layer.activation(x @ layer.kernel + (layer.bias if layer.use_bias else 0))

        return self._graph.run(batch, call)(self._graph.outputs)

    def _shared_entries(self, step: _graph.Step) -> np.ndarray | None:
        """Marks what a step's last input has from the context alone, if the step can use that."""
        assert self._graph
        layer, tensors = step.operation, step.tensors
        if type(layer) not in (keras.layers.Dense, CrossLayerV2, HCNet):
            return None
        if layer.compute_dtype != "float32" or len(tensors) != len(step.args):
            return None
        shared = ~self._graph.dependence(tensors[-1])[self._is_candidate].any(axis=0)
        if isinstance(layer, HCNet):
            usable = tensors[0] is self._graph.inputs["keys"] and shared[~self._is_candidate].all()
            return shared if usable and RankingHCNet.helps(layer, self._is_candidate) else None
        return shared if shared.ndim == 1 and shared.any() and not shared.all() else None


class _PartlyShared:
    """A matrix whose products take the marked columns from the first of each `n` rows only."""

    def __init__(self, x: tf.Tensor, shared: np.ndarray, n: tf.Tensor) -> None:
        self._x, self._shared, self._n = x, shared, n

    def __tf_tensor__(self, dtype: Any = None, name: Any = None) -> tf.Tensor:
        return self._x

    def __matmul__(self, kernel: keras.Variable) -> tf.Tensor:
        varying = np.flatnonzero(~self._shared)
        runs = np.split(varying, 1 + np.flatnonzero(np.diff(varying) > 1))
        x = tf.concat([self._x[:, run[0] : run[-1] + 1] for run in runs], axis=1)
        each = tf.reshape(x @ tf.gather(kernel.value, varying), [-1, self._n, kernel.shape[1]])
        once = (self._x[:: self._n] * self._shared.astype(np.float32)) @ kernel
        return tf.reshape(each + once[:, None], [-1, kernel.shape[1]])
