"""One category in each row."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfctr._utils import _allocator
from tfctr.features.kinds._feature import Raw
from tfctr.features.kinds._field import Encoded, Field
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
        """Looks each distinct cell of a column up once."""
        columns = [field.feature.read(block).dictionary_encode() for field in fields]
        text = _text.to_tensor(pa.concat_arrays([column.dictionary for column in columns]))
        counts = [len(column.dictionary) for column in columns]
        places = _allocator.empty((len(columns), len(block)), np.dtype(np.int32))
        for own, column, start in zip(places, columns, np.cumsum([0, *counts]), strict=False):
            np.add(column.indices, np.int32(start), own)
        places = tf.transpose(places)
        ids, codes = (tf.gather(x, places) for x in vocabularies.look_up(fields, text, counts))
        return Encoded(ids, tf.ones_like(ids, tf.float32), codes)
