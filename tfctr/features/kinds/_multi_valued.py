"""A list of categories in each row."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from tfctr._utils import _checks, _hashing
from tfctr.features.kinds._feature import Raw
from tfctr.features.kinds._field import MAX_SLOTS, MISSING, Encoded, Field, Layout, joined
from tfctr.features.kinds._text_feature import TextFeature, Vocabulary
from tfctr.features.kinds._vocabularies import Vocabularies
from tfctr.io import _cells, _text
from tfctr.io._source import Block

_POOLING_POWERS = {"mean": -1.0, "sum": 0.0, "sqrtn": -0.5}


@dataclasses.dataclass(frozen=True, kw_only=True)
class MultiValued(TextFeature):
    """A column with a list of categories in each row: a list column, or delimited text.

    It also takes the options of `Categorical`, which apply to the items. An empty list is missing.

    Args:
        name: The column.
        max_length: How many items of a list are used, from its start.
        separator: What stands between the items in text, and so in a request.
        pooling: Weights each of `n` items by `1/n` (`"mean"`), `1` (`"sum"`) or `1/√n` (`"sqrtn"`).
        weighted: Whether an item may end in a weight of its own, as in libFM's `7:0.5`.
        truncate: If False, a list longer than `max_length` is an error, in a request too.
    """

    max_length: int = 16
    separator: str = "|"
    pooling: Literal["mean", "sum", "sqrtn"] = "mean"
    weighted: bool = False
    truncate: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._count("max_length", maximum=MAX_SLOTS)
        _checks.choice("pooling", self.pooling, _POOLING_POWERS)
        _checks.choice("weighted", self.weighted, (False, True))
        _checks.choice("truncate", self.truncate, (False, True))
        if not isinstance(self.separator, str) or not self.separator:
            raise _checks.invalid("separator", "some text", self.separator)

    @property
    def raw(self) -> Raw:
        return Raw(tf.string, separator=self.separator)

    def read(self, block: Block) -> pa.StringArray:
        text: pa.StringArray = super().read(block)
        if self.weighted:
            lists = pc.split_pattern(text, self.separator)
            fine = pc.match_substring_regex(lists.flatten(), rf"^[^:]*$|:{_cells.NUMBER}\s*$")
            rows = np.asarray(pc.list_parent_indices(lists))[~np.asarray(fine)]
            block.reject(self.name, np.isin(np.arange(len(block)), rows), "with a bad weight.")
        if not self.truncate:
            # Only lists with this many separators need splitting, to see if the rest are blank.
            too_long = np.asarray(pc.count_substring(text, self.separator)) >= self.max_length
            if too_long.any():
                lists = self._split(_text.to_tensor(text.filter(too_long)))
                too_long[too_long.nonzero()] = lists.row_lengths().numpy() > self.max_length
            block.reject(
                self.name,
                too_long,
                f"which has over {self.max_length:,} items. Declare this tfctr.MultiValued with a "
                f"larger `max_length`, up to {MAX_SLOTS:,}, or with `truncate=True` to drop the "
                "rest.",
            )
        return text

    def categories(self, cells: pa.StringArray) -> tuple[pa.StringArray, np.ndarray]:
        lists = self._split(_text.to_tensor(cells))[:, : self.max_length]
        return _text.to_arrow(self._names(lists.values)), lists.value_rowids().numpy()

    def layout(self, state: Vocabulary) -> list[Layout]:
        return [layout._replace(slots=self.max_length) for layout in super().layout(state)]

    @classmethod
    def encode_all(
        cls, fields: Sequence[Field], columns: Mapping[str, tf.Tensor], vocabularies: Vocabularies
    ) -> Encoded:
        return joined([f.feature._encode(f, columns[f.name], vocabularies) for f in fields])

    def describe(self, field: Field) -> str:
        which = "the first" if self.truncate else "up to"
        return f"{super().describe(field)}; {self.pooling} of {which} {self.max_length} items"

    def _encode(self, field: Field, text: tf.Tensor, vocabularies: Vocabularies) -> Encoded:
        """A list gets one code, which ignores the order of its items."""
        lists, checks = self._split(text), []
        if not self.truncate:
            fits = tf.reduce_all(lists.row_lengths() <= self.max_length)
            message = f"Input {self.name} has a list of over {self.max_length} items."
            checks.append(tf.raw_ops.Assert(condition=fits, data=[message]))
        with tf.control_dependencies(checks):
            items = lists.to_tensor("", shape=[None, self.max_length])
        ids, codes = vocabularies.look_up([field], self._names(items))
        # The first slot always counts, so that an empty list is one missing item.
        used = (codes != MISSING) | (np.arange(self.max_length) == 0)
        ones = tf.cast(used, tf.float32)
        scale = tf.reduce_sum(ones, axis=1, keepdims=True) ** _POOLING_POWERS[self.pooling]
        code = tf.reduce_sum(_hashing.mix(codes) * tf.cast(used, tf.int64), axis=1, keepdims=True)
        return Encoded(ids, ones * self._weights(items) * scale, code)

    def _split(self, text: tf.Tensor) -> tf.RaggedTensor:
        """Splits `[rows]` lists into their items, without the blank ones."""
        parts = tf.strings.split(text, self.separator)
        return tf.ragged.boolean_mask(parts, tf.strings.strip(parts) != "")

    def _names(self, items: tf.Tensor) -> tf.Tensor:
        return tf.strings.regex_replace(items, ":[^:]*$", "") if self.weighted else items

    def _weights(self, items: tf.Tensor) -> tf.Tensor | float:
        if not self.weighted:
            return 1.0
        text = tf.strings.regex_replace(tf.strings.regex_replace(items, "^[^:]*$", "1"), "^.*:", "")
        weights = tf.strings.to_number(text)
        return tf.where(tf.math.is_finite(weights), weights, 0.0)
