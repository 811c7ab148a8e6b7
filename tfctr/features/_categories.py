"""Encodes the fingerprints of categories."""

from collections.abc import Sequence

import tensorflow as tf

from tfctr import _hashing
from tfctr.features import _text
from tfctr.features._codes import MISSING, UNSEEN, Part, int64
from tfctr.features._fields import Field
from tfctr.features._kinds import MultiValued, TextFeature

_POOLING_POWERS = {"sum": 0.0, "sqrtn": -0.5, "mean": -1.0}


class CategoryEncoder(tf.Module):
    """Looks all text fields up in one hash table. Single categories come first, then lists."""

    def __init__(self, fields: Sequence[Field]) -> None:
        super().__init__(name="categories")
        self.lists = [f for f in fields if isinstance(f.feature, MultiValued)]
        self.singles = [f for f in fields if not isinstance(f.feature, MultiValued)]
        self._empty = int(_text.fingerprint(tf.constant("")))

        # A dense table is saved with the variables, so its size is not bound by the graph's 2 GB.
        self._table = tf.lookup.experimental.DenseHashTable(
            tf.int64, tf.int32, default_value=-1, empty_key=-1, deleted_key=-2,
            initial_num_buckets=8,
        )  # fmt: skip
        for field in fields:
            if vocabulary := field.statistics.vocabulary:
                tokens = _text.fingerprint(tf.constant(vocabulary))
                rows = tf.range(field.value_rows.start, field.value_rows.stop)
                self._table.insert(tokens ^ _owner_salt(field), rows)

    def __call__(self, tokens: tf.Tensor) -> list[Part]:
        """Encodes `[batch, slots]` fingerprints."""
        slots = [field for field in [*self.singles, *self.lists] for _ in field.slots]
        missing_rows = tf.constant([field.missing_row for field in slots])
        owned = tf.bitwise.bitwise_xor(tokens, int64([_owner_salt(field) for field in slots]))

        ids = tf.reshape(self._table.lookup(tf.reshape(owned, [-1])), [-1, len(slots)])
        if any(field.hashed for field in slots):
            buckets = owned % int64([max(len(field.value_rows), 1) for field in slots])
            hashed_ids = missing_rows + 1 + tf.cast(buckets, tf.int32)
            ids = tf.where([field.hashed for field in slots], hashed_ids, ids)
        known, present = ids >= 0, tokens != self._empty
        ids = tf.where(present, tf.where(known, ids, missing_rows + 1), missing_rows)
        codes = tf.where(present, tf.where(known, tokens, int64(UNSEEN)), int64(MISSING))

        widths = [len(self.singles), *(len(field.slots) for field in self.lists)]
        ids, codes = tf.split(ids, widths, axis=1), tf.split(codes, widths, axis=1)
        singles = Part(self.singles, ids[0], tf.ones_like(ids[0], tf.float32), codes[0])
        return [singles, *map(_pool, self.lists, ids[1:], codes[1:])]


def _pool(field: Field, ids: tf.Tensor, codes: tf.Tensor) -> Part:
    """Weights a list's items, and gives it one code that ignores their order."""
    assert isinstance(field.feature, MultiValued)
    # The first slot always counts, so that an empty list is one missing item.
    used = (codes != MISSING) | tf.constant([slot == field.slots[0] for slot in field.slots])
    weights = tf.cast(used, tf.float32)
    length = tf.reduce_sum(weights, axis=1, keepdims=True)
    code = tf.reduce_sum(_hashing.mix(codes) * tf.cast(used, tf.int64), axis=1, keepdims=True)
    return Part([field], ids, weights * length ** _POOLING_POWERS[field.feature.pooling], code)


def _owner_salt(field: Field) -> int:
    """Keeps vocabularies apart in the one table. Negative keys are the table's own."""
    assert isinstance(field.feature, TextFeature)
    return _hashing.salt(field.feature.owner) % 2**63
