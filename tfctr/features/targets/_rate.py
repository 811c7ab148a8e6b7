"""A share, such as the click rate of a row that sums many impressions."""

import dataclasses
import math
from collections.abc import Callable

import keras
import numpy as np

from tfctr.features.targets._head import Output
from tfctr.features.targets._target import Target, read_numbers
from tfctr.io._source import Block
from tfctr.metrics import AUC


@dataclasses.dataclass(frozen=True)
class Rate(Target):
    """A label between 0 and 1, such as clicks over views, learnt by log loss.

    Give the spec the number of views as its `weight`.

    Args:
        name: The column.

    Examples:
        >>> log = {"site": ["a", "b"], "ctr": [0.1, 0.4], "views": [200, 100]}
        >>> spec = tfctr.FeatureSpec.infer(log, tfctr.Rate("ctr"), weight="views")
        >>> round(spec.targets[0].statistics.mean, 3)
        0.2
    """

    task = "binary"
    output_name = "probability"
    is_probability = True
    loss = "binary_crossentropy"

    def reader(self) -> Callable[[Block], np.ndarray]:
        def read(block: Block) -> np.ndarray:
            rates = read_numbers(block, self.name)
            block.reject(self.name, (rates < 0) | (rates > 1), "but a rate is between 0 and 1.")
            return rates

        return read

    def head(self, name: str | None = None) -> keras.layers.Layer:
        rate = min(max(self.statistics.mean, 1e-6), 1 - 1e-6) if self.statistics else 0.5
        return Output(True, math.log(rate / (1 - rate)), 1.0, name=name)

    def metrics(self) -> list[keras.metrics.Metric]:
        return [AUC()]
