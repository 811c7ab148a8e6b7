"""Looks categories up."""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from tfctr._utils import _hashing
from tfctr.features.kinds._field import MISSING, UNSEEN, Field, int64
from tfctr.io import _text


class Vocabularies(tf.Module):
    """Holds the vocabularies of all fields in one hash table."""

    def __init__(self, fields: Sequence[Field]) -> None:
        super().__init__(name="categories")
        self._empty = int(_text.fingerprint(tf.constant("")))
        owners = [f for f in fields if f.layout.vocabulary and f.feature.owner == f.feature.name]
        size = sum(field.num_values for field in owners)

        self._table = _table(size, tf.int32)
        for field in owners:
            tokens = _text.fingerprint(tf.constant(field.layout.vocabulary))
            self._table.insert(tokens ^ _salt(field), field.all_value_rows)
        self._aliases = _aliases([field for field in owners if field.layout.composed])

    def look_up(
        self, fields: Sequence[Field], text: tf.Tensor, counts: Sequence[int] | int = 1
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The ids and codes of strings, whose last axis has so many of each field in turn."""

        def each(value: Callable[[Field], int], dtype: type = np.int64) -> np.ndarray:
            return np.array(list(map(value, fields)), dtype).repeat(counts)

        tokens = _text.tokens(text)
        if self._aliases is not None:
            others = _found(self._aliases, tf.bitwise.bitwise_xor(tokens, each(_salt)))
            tokens = tf.where(others >= 0, others, tokens)
        missing_rows = each(lambda field: field.missing_row, np.int32)
        owned = tf.bitwise.bitwise_xor(tokens, each(_salt))
        ids = _found(self._table, owned)
        if any(field.hashed for field in fields):
            buckets = tf.cast(owned % each(lambda field: len(field.value_rows) or 1), tf.int32)
            ids = tf.where(
                each(lambda field: field.hashed, bool), buckets + (missing_rows + 1), ids
            )
        known, present = ids >= 0, tokens != self._empty
        exact = each(lambda field: field.feature.exact_keys, bool)
        own = known | exact if exact.any() else known
        return (
            tf.where(known & present, ids, tf.cast(present, tf.int32) + missing_rows),
            tf.where(present, tf.where(own, tokens, int64(UNSEEN)), int64(MISSING)),
        )


def _table(size: int, dtype: tf.DType) -> tf.lookup.experimental.DenseHashTable:
    """A dense table is saved with the variables, so its size is not bound by the graph's 2 GB."""
    return tf.lookup.experimental.DenseHashTable(
        tf.int64, dtype, default_value=-1, empty_key=-1, deleted_key=-2,
        initial_num_buckets=8 << (size // 6).bit_length(),
    )  # fmt: skip


def _aliases(fields: Sequence[Field]) -> tf.lookup.experimental.DenseHashTable | None:
    """TensorFlow cannot compose accents, so this maps one spelling's token to the other's."""
    spellings = [_text.decompositions(field.layout.vocabulary or ()) for field in fields]
    if not any(spellings):
        return None
    table = _table(sum(map(len, spellings)), tf.int64)
    for field, own in zip(fields, spellings, strict=True):
        others, tokens = (tf.constant([*x], tf.string) for x in (own, own.values()))
        table.insert(_text.fingerprint(others) ^ _salt(field), _text.fingerprint(tokens))
    return table


def _found(table: tf.lookup.experimental.DenseHashTable, keys: tf.Tensor) -> tf.Tensor:
    return tf.reshape(table.lookup(tf.reshape(keys, [-1])), [-1, *keys.shape[1:]])


def _salt(field: Field) -> int:
    """Keeps vocabularies apart in the one table. Negative keys are the table's own."""
    return _hashing.salt(field.feature.owner) % 2**63
