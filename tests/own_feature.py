"""A kind of feature that tfctr does not have, made of its public names alone."""

import dataclasses

import numpy as np
import tensorflow as tf

from tfctr.features import Encoded, Feature, Layout, Raw, State


@dataclasses.dataclass(frozen=True, kw_only=True)
class Largest(State):
    largest: float = 1.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Magnitude(Feature):
    """A count, known by its number of digits in some base."""

    state_type = Largest
    base: float = 2.0

    @property
    def raw(self):
        return Raw(tf.float32)

    def learn(self, sample):
        return Largest(largest=float(sample.max(initial=1)))

    def layout(self, state):  # One row for missing, and one for each number of digits.
        return [Layout(rows=3 + int(np.log(state.largest) / np.log(self.base)))]

    def encode(self, state, x):
        digits = tf.math.log(tf.clip_by_value(x, 1, state.largest)) / np.log(self.base)
        return Encoded(ids=tf.where(tf.math.is_nan(x), 0, 1 + tf.cast(digits, tf.int32))[:, None])

    def describe(self, field):
        return f"digits in base {self.base:g}"
