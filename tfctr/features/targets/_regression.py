"""A label that is any number."""

import dataclasses
import functools
from collections.abc import Callable

import keras
import numpy as np

from tfctr.features.targets._head import Output
from tfctr.features.targets._target import Target, read_numbers
from tfctr.io._source import Block


@dataclasses.dataclass(frozen=True)
class Regression(Target):
    """A label that is any number, such as a watch time, learnt by squared error.

    Args:
        name: The column.

    Examples:
        >>> log = {"site": ["a", "b"], "seconds": [10, 30]}
        >>> tfctr.FeatureSpec.infer(log, tfctr.Regression("seconds")).targets[0].statistics.mean
        20.0
    """

    task = "regression"
    output_name = "prediction"
    is_probability = False
    loss = "mean_squared_error"

    def reader(self) -> Callable[[Block], np.ndarray]:
        return functools.partial(read_numbers, column=self.name)

    def head(self, name: str | None = None) -> keras.layers.Layer:
        mean = self.statistics.mean if self.statistics else 0.0
        return Output(False, mean, self.loss_scale**0.5, name=name)

    def metrics(self) -> list[keras.metrics.Metric]:
        return [keras.metrics.RootMeanSquaredError(name="rmse")]

    @property
    def loss_scale(self) -> float:
        return (self.statistics.spread**2 if self.statistics else 0.0) or 1.0
