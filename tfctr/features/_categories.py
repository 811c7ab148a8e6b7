"""Encodes categories and lists of them."""

from collections.abc import Sequence

import tensorflow as tf

from tfctr import _hashing
from tfctr.features import _text
from tfctr.features._codes import MISSING, UNSEEN, Part, int64
from tfctr.features._fields import Field
from tfctr.features._kinds import MultiValued, TextFeature

_POOLING_POWERS = {"sum": 0.0, "sqrtn": -0.5, "mean": -1.0}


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

    def singles(self, fields: Sequence[Field], tokens: tf.Tensor) -> Part:
        """Encodes `[batch, fields]` fingerprints."""
        ids, codes = self._look_up(fields, tokens)
        return Part(fields, ids, tf.ones_like(ids, tf.float32), codes)

    def items(self, field: Field, text: tf.Tensor) -> Part:
        """Encodes `[batch]` lists. A list gets one code, which ignores the order of its items."""
        assert isinstance(field.feature, MultiValued)
        items, weights = _text.items(text, field.feature)
        ids, codes = self._look_up([field], _text.tokens(items))
        # The first slot always counts, so that an empty list is one missing item.
        used = (codes != MISSING) | tf.constant([slot == field.slots[0] for slot in field.slots])
        ones = tf.cast(used, tf.float32)
        scale = tf.reduce_sum(ones, axis=1, keepdims=True) ** _POOLING_POWERS[field.feature.pooling]
        code = tf.reduce_sum(_hashing.mix(codes) * tf.cast(used, tf.int64), axis=1, keepdims=True)
        return Part([field], ids, ones * weights * scale, code)

    def _look_up(self, fields: Sequence[Field], tokens: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        missing_rows = tf.constant([field.missing_row for field in fields])
        owned = tf.bitwise.bitwise_xor(tokens, int64([_owner_salt(field) for field in fields]))
        ids = tf.reshape(self._table.lookup(tf.reshape(owned, [-1])), [-1, tokens.shape[1]])
        if any(field.hashed for field in fields):
            buckets = owned % int64([max(len(field.value_rows), 1) for field in fields])
            hashed_ids = missing_rows + 1 + tf.cast(buckets, tf.int32)
            ids = tf.where([field.hashed for field in fields], hashed_ids, ids)
        known, present = ids >= 0, tokens != self._empty
        return (
            tf.where(known & present, ids, missing_rows + tf.cast(present, tf.int32)),
            tf.where(present, tf.where(known, tokens, int64(UNSEEN)), int64(MISSING)),
        )


def _owner_salt(field: Field) -> int:
    """Keeps vocabularies apart in the one table. Negative keys are the table's own."""
    assert isinstance(field.feature, TextFeature)
    return _hashing.salt(field.feature.owner) % 2**63
