"""The one encoder, from raw columns to numbers, that training and serving share."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import tensorflow as tf

from tfctr import _hashing
from tfctr.features import _text
from tfctr.features._categories import CategoryEncoder
from tfctr.features._codes import Part, int64
from tfctr.features._fields import Field
from tfctr.features._kinds import Feature, MultiValued, Numeric, TextFeature, Vector
from tfctr.features._numbers import encode_numbers, encode_vector


class Encoder(tf.Module):
    """Encodes raw columns as `ids`, `values` and `keys`, in a few ops however many fields there are.

    It has two stages. `tokenize` fingerprints each cell of text on its own, so a reader may apply
    it to the distinct cells only. `encode` does the rest.
    """

    def __init__(self, fields: Sequence[Field]) -> None:
        super().__init__(name="encoder")
        self._fields = tuple(fields)
        with tf.init_scope(), tf.device("CPU"):
            self._categories = CategoryEncoder(self._of_kind(TextFeature))

    def __call__(self, columns: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """Encodes `[batch]` strings, `[batch]` numbers and `[batch, size]` vectors."""
        tokens = [tokenize(f.feature, columns[f.name]) for f in self._categories.lists]
        if singles := self._categories.singles:
            text = tf.stack([columns[field.name] for field in singles], axis=1)
            tokens.insert(0, _text.fingerprint(_text.canonical(text)))
        return self.encode(tokens, columns)

    @property
    def text_features(self) -> list[Feature]:
        """The features with text, in the order in which `encode` takes their tokens."""
        return [field.feature for field in [*self._categories.singles, *self._categories.lists]]

    def encode(
        self, tokens: Sequence[tf.Tensor], numbers: Mapping[str, tf.Tensor]
    ) -> dict[str, tf.Tensor]:
        """Encodes the `[batch, k]` tokens of the text features, and the other columns."""
        parts = self._categories(tf.concat(list(tokens), axis=1)) if tokens else []
        if numeric := self._of_kind(Numeric):
            parts.append(encode_numbers(numeric, tf.stack([numbers[f.name] for f in numeric], 1)))
        parts += [encode_vector(field, numbers[field.name]) for field in self._of_kind(Vector)]
        return self._join(parts)

    def _join(self, parts: list[Part]) -> dict[str, tf.Tensor]:
        fields = [field for part in parts for field in part.fields]
        slots = [slot for field in fields for slot in field.slots]
        codes = _concat((part.codes for part in parts), [field.slots[0] for field in fields])
        salts = int64([_hashing.salt(field.name) for field in self._fields])
        return {
            "ids": _concat((part.ids for part in parts), slots),
            "values": _concat((part.values for part in parts), slots),
            "keys": tf.bitwise.bitwise_xor(codes, salts),
        }

    def _of_kind(self, kind: type[Feature]) -> list[Field]:
        return [field for field in self._fields if isinstance(field.feature, kind)]


def tokenize(feature: Feature, text: tf.Tensor) -> tf.Tensor:
    """Fingerprints `[rows]` cells of one text feature as `[rows, slots]`."""
    cells = _text.items(text, feature) if isinstance(feature, MultiValued) else text[:, None]
    return _text.fingerprint(_text.canonical(cells))


def _concat(tensors: Iterable[tf.Tensor], ranks: list[int]) -> tf.Tensor:
    """Joins columns, and sorts them by their ranks."""
    joined = tf.concat(list(tensors), axis=1)
    return joined if ranks == sorted(ranks) else tf.gather(joined, np.argsort(ranks), axis=1)
