"""Looks into a functional model while it scores a sample of rows."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import keras
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.features._spec import FeatureSpec
from tfctr.io._open import SourceLike
from tfctr.layers import _graph
from tfctr.layers._spec_layer import find_spec

_BATCH = 1024


def sample(spec: FeatureSpec, source: SourceLike, rows: int, labels: bool) -> tf.data.Dataset:
    """About so many rows, from all over a source, and the same ones on every call."""
    batches = math.ceil(_checks.integer("max_rows", rows) / _BATCH)
    return spec.dataset(source, _BATCH, shuffle=True, seed=0, labels=labels).take(batches).cache()


class Probe:
    def __init__(self, model: keras.Model) -> None:
        if not _graph.is_functional(model):
            raise _checks.invalid("model", "a ready model or a functional one", model)
        self.spec = find_spec(model)
        self.graph = _graph.Graph(model, self.spec)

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
            return self.graph.run(batch, _graph.call_as_usual)(step.tensors)

        return map(read, batches)
