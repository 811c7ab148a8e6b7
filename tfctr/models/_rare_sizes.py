"""Spares a model the compilation of batch sizes that it meets only now and then."""

from collections.abc import Callable, Iterable
from typing import Any

import keras

Step = Callable[[Iterable[Any]], Any]


class BySize:
    """One of Keras's step functions, compiled for a batch size once that comes twice in a row.

    Other batches run eagerly. XLA compiles for one shape at a time, which takes seconds, and the
    short last batch of an epoch or a few rows to predict would never earn those back.
    """

    def __init__(self, compiled: Step, eager: Step) -> None:
        self._compiled = compiled
        self._eager = eager
        self._usual: set[int] = set()
        self._previous = -1

    def __call__(self, batches: Iterable[Any]) -> Any:
        batch = next(iter(batches))
        size = len(keras.tree.flatten(batch)[0])
        if size == self._previous:
            self._usual.add(size)
        self._previous = size
        return (self._compiled if size in self._usual else self._eager)([batch])
