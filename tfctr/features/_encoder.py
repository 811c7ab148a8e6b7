"""The one encoder, from raw columns to numbers, that training and serving share."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import tensorflow as tf

from tfctr._utils import _hashing
from tfctr.features._categories import CategoryEncoder, Distinct
from tfctr.features._codes import int64
from tfctr.features._fields import Field
from tfctr.features._kinds import Categorical, Feature, MultiValued, Numeric, Timestamp, Vector
from tfctr.features._numbers import encode_numbers, encode_time, encode_vector
from tfctr.io import _times


class Encoder(tf.Module):
    """Encodes raw columns as `ids`, `values` and `keys`, in a few ops however many they are.

    An export calls it. A reader calls `encode`, so as to pass only the distinct cells of a column.
    """

    def __init__(self, fields: Sequence[Field]) -> None:
        super().__init__(name="encoder")
        self._fields = tuple(fields)
        with tf.init_scope(), tf.device("CPU"):
            self._categories = CategoryEncoder(fields)

    def __call__(self, columns: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """Encodes `[batch]` strings, `[batch]` numbers and `[batch, size]` vectors.

        The result has the fields of the given columns, in the spec's order.
        """
        fields = [field for field in self._fields if field.feature.name in columns]
        text = [columns[field.name] for field in _of_kind(fields, Categorical)]
        timestamps = {f.feature.name: f.feature for f in fields if isinstance(f.feature, Timestamp)}
        times = {name: _checked_times(columns[name], f) for name, f in timestamps.items()}
        return self.encode(fields, tf.stack(text, axis=1) if text else None, {**columns, **times})

    def encode(
        self,
        fields: Sequence[Field],
        categories: tf.Tensor | Distinct | None,
        columns: Mapping[str, tf.Tensor],
    ) -> dict[str, tf.Tensor]:
        """Encodes the categorical columns, joined, and the others, with their times parsed."""
        parts = [self._categories.items(f, columns[f.name]) for f in _of_kind(fields, MultiValued)]
        parts += [encode_vector(f, columns[f.name]) for f in _of_kind(fields, Vector)]
        parts += [encode_time(f, columns[f.feature.name]) for f in _of_kind(fields, Timestamp)]
        if categorical := _of_kind(fields, Categorical):
            parts.append(self._categories.singles(categorical, categories))
        if numeric := _of_kind(fields, Numeric):
            parts.append(encode_numbers(numeric, tf.stack([columns[f.name] for f in numeric], 1)))

        encoded = [field for part in parts for field in part.fields]
        slots = [slot for field in encoded for slot in field.slots]
        codes = _concat((part.codes for part in parts), [field.slots[0] for field in encoded])
        return {
            "ids": _concat((part.ids for part in parts), slots),
            "values": _concat((part.values for part in parts), slots),
            "keys": tf.bitwise.bitwise_xor(codes, int64([_hashing.salt(f.name) for f in fields])),
        }


def _of_kind(fields: Sequence[Field], kind: type[Feature]) -> list[Field]:
    return [field for field in fields if isinstance(field.feature, kind)]


def _checked_times(text: tf.Tensor, feature: Timestamp) -> tf.Tensor:
    times = _times.parse(text, feature.format)
    unreadable = tf.boolean_mask(text, times == _times.UNREADABLE)
    message = [f"Input {feature.name} holds what is no timestamp:", unreadable]
    with tf.control_dependencies(
        [tf.raw_ops.Assert(condition=tf.size(unreadable) < 1, data=message)]
    ):
        return tf.identity(times)


def _concat(tensors: Iterable[tf.Tensor], ranks: list[int]) -> tf.Tensor:
    """Joins columns, and sorts them by their ranks."""
    joined = tf.concat(list(tensors), axis=1)
    return joined if ranks == sorted(ranks) else tf.gather(joined, np.argsort(ranks), axis=1)
