"""What the encoders of categories and of numbers both produce."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from tfctr.features._fields import Field

# A field's key is its salt XOR the code of its value. These are the codes of no real value.
MISSING = -(2**63)
UNSEEN = MISSING + 1


class Part(NamedTuple):
    """Some fields, encoded: `ids` and `values` for their slots, and an int64 code for each."""

    fields: Sequence[Field]
    ids: tf.Tensor
    values: tf.Tensor
    codes: tf.Tensor


def int64(value: int | Sequence[int]) -> tf.Tensor:
    return tf.constant(value, tf.int64)
