"""Variables in pieces. Reading or writing all of a large table at once would copy it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import keras
import tensorflow as tf

_MAX_NUMBERS = 1 << 23


class Slab(NamedTuple):
    """Some rows of a variable or, if `rows` is None, all of it."""

    variable: tf.Variable
    rows: range | None

    def read(self) -> tf.Tensor:
        if self.rows is None:
            return tf.convert_to_tensor(self.variable)
        return tf.gather(self.variable, tf.range(self.rows.start, self.rows.stop))

    def write(self, value: tf.Tensor) -> None:
        if self.rows is None:
            self.variable.assign(value)
        else:
            rows = tf.range(self.rows.start, self.rows.stop)
            self.variable.scatter_update(tf.IndexedSlices(value, rows))


def slabs(variable: keras.Variable) -> Iterator[Slab]:
    if math.prod(variable.shape) <= _MAX_NUMBERS:
        yield Slab(variable.value, None)
        return
    rows, size = range(variable.shape[0]), max(_MAX_NUMBERS // math.prod(variable.shape[1:]), 1)
    for start in rows[::size]:
        yield Slab(variable.value, rows[start : start + size])
