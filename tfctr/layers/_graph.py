"""A functional model as a list of steps, to run with some of them replaced or watched."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import keras
import numpy as np

from tfctr.features._fields import by_slot
from tfctr.features._spec import FeatureSpec
from tfctr.layers import DenseFeatures, FieldEmbedding

# Layers and ops that only move numbers about, or add them up.
_ROUTING = {"Flatten", "Reshape", "Concatenate", "Split", "Take", "Sum"}


class Step(NamedTuple):
    operation: Any
    args: tuple
    kwargs: dict[str, Any]
    outputs: Any

    @property
    def tensors(self) -> list[keras.KerasTensor]:
        leaves = keras.tree.flatten((self.args, self.kwargs))
        return [leaf for leaf in leaves if isinstance(leaf, keras.KerasTensor)]


class Graph:
    """The steps of a functional model on a spec's inputs."""

    def __init__(self, model: keras.Model, spec: FeatureSpec) -> None:
        self.steps: list[Step] = []
        self._spec = spec

        def record(operation: Any, *args: Any, **kwargs: Any) -> Any:
            self.steps.append(Step(operation, args, kwargs, operation(*args, **kwargs)))
            return self.steps[-1].outputs

        # Cloning is the one public way to walk a graph.
        self.inputs = spec.inputs()
        clone = keras.models.clone_model(
            model, self.inputs, clone_function=lambda layer: layer, call_function=record
        )
        self.outputs = clone.output

    def run(self, batch: Mapping[str, Any], call: Callable[..., Any]) -> Callable[[Any], Any]:
        """Has `call(step, *args, **kwargs)` compute each step. Returns a reader of any tensor."""
        values = {id(self.inputs[name]): batch[name] for name in self.inputs}

        def read(tensors: Any) -> Any:
            return keras.tree.map_structure(lambda x: values.get(id(x), x), tensors)

        for step in self.steps:
            results = call(step, *read(step.args), **read(step.kwargs))
            pairs = zip(keras.tree.flatten(step.outputs), keras.tree.flatten(results), strict=True)
            values.update({id(tensor): result for tensor, result in pairs})
        return read

    def dependence(self, tensor: keras.KerasTensor) -> np.ndarray:
        """Marks, as `[fields, ...]`, the fields that each entry of a tensor may depend on."""
        return np.asarray(self._dependences(tensor)) > 0

    @functools.cached_property
    def _dependences(self) -> Callable[[Any], Any]:
        fields = self._spec.fields
        own = np.eye(len(fields), dtype=np.float32)
        slots = by_slot(fields, own)

        def everything(tensor: keras.KerasTensor) -> np.ndarray:
            return np.ones([len(fields), *(size or 1 for size in tensor.shape[1:])], np.float32)

        def call(step: Step, *args: Any, **kwargs: Any) -> Any:
            layer = step.operation
            if type(layer) is FieldEmbedding:
                return (own if layer.pool else slots)[..., None] * everything(step.outputs)
            if type(layer) is DenseFeatures:
                return slots[:, [slot for f in fields if f.is_dense for slot in f.slots]]
            if type(layer).__name__ in _ROUTING and type(layer).__module__.startswith("keras"):
                return layer(*args, **kwargs)
            return keras.tree.map_structure(everything, step.outputs)

        return self.run({**keras.tree.map_structure(everything, self.inputs), "keys": own}, call)


def call_as_usual(step: Step, *args: Any, **kwargs: Any) -> Any:
    return step.operation(*args, **kwargs)


def is_functional(model: keras.Model) -> bool:
    return hasattr(model, "operations")
