"""Looks into a functional model while it scores a sample of rows."""

import math
import operator
from collections.abc import Iterable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.evaluation._judging import Arrays, joined, spec_of
from tfctr.features import FeatureSpec
from tfctr.io._open import SourceLike
from tfctr.layers import _graph

Truth = dict[str, tuple[np.ndarray, np.ndarray]]

_BATCH = 1024


def sample(spec: FeatureSpec, source: SourceLike, rows: int, labels: bool) -> tf.data.Dataset:
    """About so many rows, from all over a source, and the same ones on every call."""
    batches = math.ceil(_checks.integer("max_rows", rows) / _BATCH)
    return spec.dataset(source, _BATCH, shuffle=True, seed=0, labels=labels).take(batches).cache()


def labelled_sample(spec: FeatureSpec, source: SourceLike, rows: int) -> tuple[Arrays, Truth]:
    """A sample as one batch, with the labels and the weights by label."""
    x, y, *weights = joined(list(sample(spec, source, rows, labels=True).as_numpy_iterator()))
    if not spec.targets[1:]:
        return x, {spec.label: (y[:, 0], weights[0] if weights else np.ones(len(y)))}
    return x, {name: (y[name][:, 0], weights[0][name]) for name in y}


class Probe:
    def __init__(self, model: keras.Model) -> None:
        if not _graph.is_functional(model):
            raise _checks.invalid("model", "a ready model or a functional one", model)
        self.spec = spec_of(model)
        self.graph = _graph.Graph(model)

    def steps(self, kind: Any) -> list[_graph.Step]:
        return [step for step in self.graph.steps if isinstance(step.operation, kind)]

    def only(self, kind: type) -> _graph.Step:
        if len(steps := self.steps(kind)) != 1:
            raise ValueError(f"This needs a model with one {kind.__name__}, not {len(steps)}.")
        return steps[0]

    def inputs(self, step: _graph.Step, batches: Iterable[Any]) -> Iterator[list[tf.Tensor]]:
        """Yields the tensors that a step is given, for each batch."""

        @tf.function(input_signature=[self.spec.tensors], autograph=False)
        def read(batch: dict[str, tf.Tensor]) -> list[tf.Tensor]:
            return self._given(step, batch)

        return map(read, batches)

    def owners(self, step: _graph.Step) -> np.ndarray:
        """Marks, as `[fields, ...]`, the entries of a step's first input that one field makes."""
        fields = self.spec.fields
        ids = np.concatenate([np.resize(f.rows[-len(f.slots) :], len(f.slots)) for f in fields])
        batch = {
            name: np.ones([len(fields), tensor.shape[1]], tensor.dtype.as_numpy_dtype)
            for name, tensor in self.spec.tensors.items()
        }
        batch["ids"][:] = ids
        for row, field in zip(batch["values"], fields, strict=True):
            row[field.slots] = np.nan
        reached = tf.math.is_nan(self._given(step, batch)[0]).numpy()
        if not (owners := reached & (reached.sum(axis=0) == 1)).any():
            raise ValueError(f"{step.operation.name} does not take the embeddings as they are.")
        return owners.astype(np.float32)

    def _given(self, step: _graph.Step, batch: Any) -> list[tf.Tensor]:
        read = self.graph.run(batch, operator.call)
        return list(filter(tf.is_tensor, keras.tree.flatten(read((step.args, step.kwargs)))))
