"""Encodes categories and lists of them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfctr._utils import _hashing
from tfctr.features import _lists
from tfctr.features._codes import MISSING, UNSEEN, Part, int64
from tfctr.features._fields import Field
from tfctr.features._kinds import MultiValued, TextFeature
from tfctr.io import _text

_POOLING_POWERS = {"sum": 0.0, "sqrtn": -0.5, "mean": -1.0}


class Distinct(NamedTuple):
    """Columns of text in which each distinct cell stands once, so that it is encoded once.

    Attributes:
        text: Those cells, column after column.
        counts: How many of them each column has.
        positions: Where each row's cell is among them, as `[columns, rows]`.
    """

    text: tf.Tensor
    counts: Sequence[int]
    positions: np.ndarray


class CategoryEncoder(tf.Module):
    """Holds the vocabularies of all text fields in one hash table."""

    def __init__(self, fields: Sequence[Field]) -> None:
        super().__init__(name="categories")
        self._empty = int(_text.fingerprint(tf.constant("")))
        size = sum(len(field.statistics.vocabulary) for field in fields)

        # A dense table is saved with the variables, so its size is not bound by the graph's 2 GB.
        self._table = tf.lookup.experimental.DenseHashTable(
            tf.int64, tf.int32, default_value=-1, empty_key=-1, deleted_key=-2,
            initial_num_buckets=8 << (size // 6).bit_length(),
        )  # fmt: skip
        for field in fields:
            if vocabulary := field.statistics.vocabulary:
                tokens = _text.fingerprint(tf.constant(vocabulary))
                self._table.insert(tokens ^ _owner_salt(field), field.vocabulary_rows())

    def singles(self, fields: Sequence[Field], cells: tf.Tensor | Distinct) -> Part:
        """Encodes `[batch, fields]` strings."""
        if isinstance(cells, Distinct):
            found = self._look_up(fields, _text.tokens(cells.text), cells.counts)
            ids, codes = (tf.transpose(tf.gather(x, cells.positions)) for x in found)
        else:
            ids, codes = self._look_up(fields, _text.tokens(cells))
        return Part(fields, ids, tf.ones_like(ids, tf.float32), codes)

    def items(self, field: Field, text: tf.Tensor) -> Part:
        """Encodes `[batch]` lists. A list gets one code, which ignores the order of its items."""
        assert isinstance(field.feature, MultiValued)
        items, weights = _lists.items(text, field.feature)
        ids, codes = self._look_up([field], _text.tokens(items))
        # The first slot always counts, so that an empty list is one missing item.
        used = (codes != MISSING) | tf.constant([slot == field.slots[0] for slot in field.slots])
        ones = tf.cast(used, tf.float32)
        scale = tf.reduce_sum(ones, axis=1, keepdims=True) ** _POOLING_POWERS[field.feature.pooling]
        code = tf.reduce_sum(_hashing.mix(codes) * tf.cast(used, tf.int64), axis=1, keepdims=True)
        return Part([field], ids, ones * weights * scale, code)

    def _look_up(
        self, fields: Sequence[Field], tokens: tf.Tensor, counts: Sequence[int] | int = 1
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The ids and codes of tokens, whose last axis has so many of each field in turn."""

        def each(value: Callable[[Field], int], dtype: type = np.int64) -> np.ndarray:
            return np.array(list(map(value, fields)), dtype).repeat(counts)

        missing_rows = each(lambda field: field.missing_row, np.int32)
        owned = tf.bitwise.bitwise_xor(tokens, each(_owner_salt))
        ids = tf.reshape(self._table.lookup(tf.reshape(owned, [-1])), [-1, *tokens.shape[1:]])
        if any(field.hashed for field in fields):
            buckets = tf.cast(owned % each(lambda field: len(field.value_rows) or 1), tf.int32)
            ids = tf.where(
                each(lambda field: field.hashed, bool), buckets + (missing_rows + 1), ids
            )
        known, present = ids >= 0, tokens != self._empty
        return (
            tf.where(known & present, ids, tf.cast(present, tf.int32) + missing_rows),
            tf.where(present, tf.where(known, tokens, int64(UNSEEN)), int64(MISSING)),
        )


def _owner_salt(field: Field) -> int:
    """Keeps vocabularies apart in the one table. Negative keys are the table's own."""
    assert isinstance(field.feature, TextFeature)
    return _hashing.salt(field.feature.owner) % 2**63
