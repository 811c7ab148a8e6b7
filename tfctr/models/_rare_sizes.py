"""Spares a model the compilation of batch sizes that it meets only now and then."""

import collections
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import keras
import tensorflow as tf

Step = Callable[[Iterable[Any]], Any]

_OFTEN = 4
_MAX_PADDING = 4096  # About as many rows as a compiled step scores in the time of an eager one.


class StepByBatchSize:
    """One of Keras's step functions, compiled for a size that comes twice in a row, or often.

    Other batches run eagerly. XLA compiles for one shape at a time, which takes seconds, and the
    short last batch of an epoch or a few rows to predict would never earn those back.

    Args:
        compiled: The step under XLA.
        eager: The same without it.
        predicts: Whether it scores each row by itself. Then it rather pads a batch to a size that
            has been compiled.
    """

    def __init__(self, compiled: Step, eager: Step, predicts: bool = False) -> None:
        self._compiled = compiled
        if isinstance(compiled, tf.types.experimental.PolymorphicFunction):
            # Called directly, it counts the traces of all models as its own, and warns of them.
            self._compiled = lambda batches: compiled.get_concrete_function(batches)(batches)
        self._eager, self._predicts = eager, predicts
        self._usual: set[int] = set()
        self._previous = -1
        self._counts: collections.Counter[int] = collections.Counter()
        self._epochs: weakref.WeakSet[Any] = weakref.WeakSet()

    def __call__(self, batches: Iterable[Any]) -> Any:
        if isinstance(batches, tf.data.Iterator) and batches not in self._epochs:
            self._epochs.add(batches)
            self._counts.clear()
        batch = next(iter(batches))
        if self._predicts:  # With labels or without, it is then one function.
            batch = keras.utils.unpack_x_y_sample_weight(batch)[:1]
        size = len(keras.tree.flatten(batch)[0])
        self._counts[size] += 1
        larger = [x for x in self._usual if self._predicts and 0 < size < x <= size + _MAX_PADDING]
        if self._counts[size] >= _OFTEN or (size == self._previous and not larger):
            self._usual.add(size)
        self._previous = size
        if size in self._usual:
            return self._compiled([batch])
        if not larger:
            return self._eager([batch])
        rows = tf.minimum(tf.range(min(larger)), size - 1)
        padded = keras.tree.map_structure(lambda x: tf.gather(x, rows), batch)
        return keras.tree.map_structure(lambda y: y[:size], self._compiled([padded]))
