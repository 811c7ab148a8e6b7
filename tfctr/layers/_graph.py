"""A functional model as a list of steps, to run with some of them replaced or watched."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras


class Step(NamedTuple):
    operation: Any
    args: tuple
    kwargs: dict[str, Any]
    outputs: Any


class Graph:
    """The steps of a functional model."""

    def __init__(self, model: keras.Model) -> None:
        self.steps: list[Step] = []

        def record(operation: Any, *args: Any, **kwargs: Any) -> Any:
            kwargs.pop("training", None)
            self.steps.append(Step(operation, args, kwargs, operation(*args, **kwargs)))
            return self.steps[-1].outputs

        # Cloning is the one public way to walk a graph. A compiled model's would rebuild its loss.
        bare = keras.Model(model.input, model.output)
        clone = keras.models.clone_model(bare, clone_function=lambda x: x, call_function=record)
        self.inputs, self.outputs = clone.inputs, clone.output

    def run(self, inputs: Any, call: Callable[..., Any]) -> Callable[[Any], Any]:
        """Has `call(operation, *args, **kwargs)` do each step. Returns a reader of any tensor."""
        values = dict(zip(map(id, self.inputs), keras.tree.flatten(inputs), strict=True))

        def read(tensors: Any) -> Any:
            return keras.tree.map_structure(lambda x: values.get(id(x), x), tensors)

        for step in self.steps:
            results = call(step.operation, *read(step.args), **read(step.kwargs))
            pairs = zip(keras.tree.flatten(step.outputs), keras.tree.flatten(results), strict=True)
            values.update({id(tensor): result for tensor, result in pairs})
        return read


def is_functional(model: Any) -> bool:
    return isinstance(model, keras.Model) and isinstance(model, keras.Function)
