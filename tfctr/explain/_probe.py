"""Looks into a functional model while it scores a sample of rows."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.data._rows import Arrays
from tfctr.evaluation._judged import joined, spec_of
from tfctr.features import FeatureSpec
from tfctr.io._open import SourceLike
from tfctr.layers import _graph
from tfctr.models import Ensemble

Truth = dict[str, tuple[np.ndarray, np.ndarray]]

_BATCH = 1024


def sample(spec: FeatureSpec, source: SourceLike, rows: int, labels: bool) -> tf.data.Dataset:
    """About so many rows, from all over a source, and the same ones on every call."""
    batches = math.ceil(_checks.integer("max_rows", rows) / _BATCH)
    return spec.dataset(source, _BATCH, shuffle=True, seed=0, labels=labels).take(batches).cache()


def arrays(
    spec: FeatureSpec, source: SourceLike, rows: int, labels: bool | None
) -> tuple[Arrays, Truth]:
    """A sample as one batch, with any labels and their weights by name."""
    source = spec.open(source)
    if labels is None:
        labels = bool(spec.targets) and all(map(source.has, spec.label_columns))
    batch = joined(list(sample(spec, source, rows, labels).as_numpy_iterator()))
    if not labels:
        return batch, {}
    x, y, *weights = batch
    if not spec.targets[1:]:
        return x, {spec.label: (y[:, 0], weights[0] if weights else np.ones(len(y)))}
    return x, {name: (y[name][:, 0], weights[0][name]) for name in y}


class Probe:
    """A model's graph or, for an ensemble, that of its first member."""

    def __init__(self, model: keras.Model) -> None:
        model = model.members[0] if isinstance(model, Ensemble) else model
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
            return _given(step, self.graph.run(batch, operator.call))

        return map(read, batches)

    def gradients(self, step: _graph.Step, logit: Callable[..., tf.Tensor]) -> Callable[..., Any]:
        """A function from a batch to a step's inputs, and a logit's gradient at its output."""

        def read(batch: dict[str, tf.Tensor]) -> tuple[list[tf.Tensor], tf.Tensor]:
            values = self.graph.run(batch, operator.call)
            y, x = logit(values(self.graph.outputs)), values(step.outputs)
            (gradient,) = tf.gradients(y, x, unconnected_gradients="zero")
            return _given(step, values), tf.cast(tf.convert_to_tensor(gradient), tf.float32)

        return tf.function(read, autograph=False).get_concrete_function(self.spec.tensors)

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
        reached = tf.math.is_nan(_given(step, self.graph.run(batch, operator.call))[0]).numpy()
        if not (owners := reached & (reached.sum(axis=0) == 1)).any():
            raise ValueError(f"{step.operation.name} does not take the embeddings as they are.")
        return owners.astype(np.float32)


def _given(step: _graph.Step, read: Callable[[Any], Any]) -> list[Any]:
    leaves = keras.tree.flatten((step.args, step.kwargs))
    return read([leaf for leaf in leaves if isinstance(leaf, keras.KerasTensor)])
