"""Spares a model the compilation of batch sizes that it meets only now and then."""

import collections
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import keras
import tensorflow as tf

Step = Callable[[Iterable[Any]], Any]

_OFTEN = 4


class StepByBatchSize:
    """One of Keras's step functions, compiled for a size that comes twice in a row, or often.

    Other batches run eagerly. XLA compiles for one shape at a time, which takes seconds, and the
    short last batch of an epoch or a few rows to predict would never earn those back.
    """

    def __init__(self, compiled: Step, eager: Step) -> None:
        self._compiled = compiled
        if isinstance(compiled, tf.types.experimental.PolymorphicFunction):
            # Called directly, it counts the traces of all models as its own, and warns of them.
            self._compiled = lambda batches: compiled.get_concrete_function(batches)(batches)
        self._eager = eager
        self._usual: set[int] = set()
        self._previous = -1
        self._counts: collections.Counter[int] = collections.Counter()
        self._epochs: weakref.WeakSet[Any] = weakref.WeakSet()

    def __call__(self, batches: Iterable[Any]) -> Any:
        if isinstance(batches, tf.data.Iterator) and batches not in self._epochs:
            self._epochs.add(batches)
            self._counts.clear()
        batch = next(iter(batches))
        size = len(keras.tree.flatten(batch)[0])
        self._counts[size] += 1
        if size == self._previous or self._counts[size] >= _OFTEN:
            self._usual.add(size)
        self._previous = size
        return (self._compiled if size in self._usual else self._eager)([batch])
