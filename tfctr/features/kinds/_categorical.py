"""One category in each row."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfctr._utils import _allocator
from tfctr.features.kinds._feature import Raw
from tfctr.features.kinds._field import MISSING, UNSEEN, Encoded, Field
from tfctr.features.kinds._text_feature import TextFeature
from tfctr.features.kinds._vocabularies import Vocabularies
from tfctr.io import _text
from tfctr.io._source import Block


@dataclasses.dataclass(frozen=True, kw_only=True)
class Categorical(TextFeature):
    """A column with one category in each row.

    A category is its text, without surrounding spaces, so `7`, `"7"` and `7.0` are one category.
    Missing has an embedding of its own, and so has everything outside the vocabulary.

    Args:
        name: The column.
        min_count: How often a value must occur to enter the vocabulary. Rarer ones are "unseen".
        max_values: The most values that the vocabulary keeps, the most frequent first.
        hash_buckets: Hashes values into this many rows, in place of learning a vocabulary.
        share: Another feature, whose vocabulary and rows this one uses and adds its values to.
        exact_keys: Whether counts and HCNet tell unseen values apart, which then share only their
            embedding. Counts gain by it.

    Examples:
        >>> feature = tfctr.Categorical("site")
        >>> spec = tfctr.FeatureSpec([feature]).adapt({"site": ["a", "a", "b"]})
        >>> spec.fields[0].statistics.vocabulary
        ('a',)
    """

    @property
    def raw(self) -> Raw:
        return Raw(tf.string)

    @classmethod
    def encode_all(
        cls, fields: Sequence[Field], columns: Mapping[str, tf.Tensor], vocabularies: Vocabularies
    ) -> Encoded:
        text = tf.stack([columns[field.name] for field in fields], axis=1)
        ids, codes = vocabularies.look_up(fields, text)
        return Encoded(ids, tf.ones_like(ids, tf.float32), codes)

    @classmethod
    def encode_block(
        cls, fields: Sequence[Field], block: Block, vocabularies: Vocabularies
    ) -> Encoded:
        cells = _DistinctCells(fields, block, vocabularies)
        ids, codes = (tf.transpose(cells.spread(x)) for x in (cells.ids, cells.codes))
        return Encoded(ids, tf.ones_like(ids, tf.float32), codes)

    @classmethod
    def block_ids(
        cls, fields: Sequence[Field], block: Block, vocabularies: Vocabularies
    ) -> np.ndarray:
        cells = _DistinctCells(fields, block, vocabularies)
        return cells.spread(cells.ids)

    def row_codes(self, field: Field) -> np.ndarray | None:
        if self.exact_keys or field.hashed:
            return None
        tokens = _text.fingerprint(tf.constant(field.layout.vocabulary, tf.string))
        return np.append([MISSING, UNSEEN], tokens)


class _DistinctCells:
    """Looks each distinct cell of a column up once."""

    def __init__(self, fields: Sequence[Field], block: Block, vocabularies: Vocabularies) -> None:
        columns = [field.feature.read(block).dictionary_encode() for field in fields]
        text = _text.to_tensor(pa.concat_arrays([column.dictionary for column in columns]))
        counts = [len(column.dictionary) for column in columns]
        self.ids, self.codes = vocabularies.look_up(fields, text, counts)
        self._places, self._ends = [column.indices for column in columns], np.cumsum(counts)

    def spread(self, found: tf.Tensor) -> np.ndarray:
        """Spreads what was found for those cells to `[fields, rows]`."""
        each = np.split(found.numpy(), self._ends[:-1])
        columns = _allocator.empty((len(each), len(self._places[0])), each[0].dtype)
        for own, places, column in zip(each, self._places, columns, strict=True):
            own.take(places, out=column, mode="clip")
        return columns
