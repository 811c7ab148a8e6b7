"""A running average of the weights, which is what `fit` validates and leaves in the model."""

import math
from typing import Any

import keras
import tensorflow as tf

from tfctr.models._slabs import slabs

_SAMPLES = 12  # Of the weights, in the span of the average.
_NUMBERS_PER_STEP = 1 << 20  # A large table is sampled so rarely that it costs a step this many.
_STEPS_IF_UNKNOWN = 200


class AverageWeights(keras.callbacks.Callback):
    """Averages over about so many epochs, or over the last fifth of the steps if that is less.

    From the end of an epoch's steps until the next begins, the model holds the average. So this
    must come before any callback that judges or saves it.
    """

    def __init__(self, epochs: float) -> None:
        super().__init__()
        self._epochs = epochs

    def on_train_begin(self, logs: Any = None) -> None:
        weights = self.model.trainable_weights  # Moving statistics are averages already.
        self._slabs = [slab for weight in weights for slab in slabs(weight)]
        self._span = max(self._epochs * (self.params.get("steps") or _STEPS_IF_UNKNOWN), 1)
        size = sum(math.prod(weight.shape) for weight in weights)
        self._period = max(self._span / _SAMPLES, size / _NUMBERS_PER_STEP)
        self._step = self._sampled = 0
        self._aside: list[tf.Tensor] = []  # The average or, while it is shown, the latest weights.
        self._is_shown = False

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if self._is_shown:
            self._swap()
        self._first_step = self._step

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._step = self._first_step + batch + 1
        if self._step - self._sampled >= self._period:
            self._sample()

    def on_test_begin(self, logs: Any = None) -> None:
        self._show_average()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._show_average()

    def on_train_end(self, logs: Any = None) -> None:
        self._aside = []

    def _sample(self) -> None:
        steps = self._step - self._sampled
        kept = min(math.exp(-steps / self._span), (self._sampled / self._step) ** 4)
        if self._sampled:
            for i, slab in enumerate(self._slabs):
                now = slab.read()
                self._aside[i] = now + kept * (self._aside[i] - now)
        else:
            self._aside = [slab.read() for slab in self._slabs]
        self._sampled = self._step

    def _show_average(self) -> None:
        if self._step > self._sampled:
            self._sample()
        if not self._is_shown:
            self._swap()

    def _swap(self) -> None:
        for i, slab in enumerate(self._slabs if self._sampled else ()):
            now = slab.read()
            slab.write(self._aside[i])
            self._aside[i] = now
        self._is_shown = not self._is_shown
