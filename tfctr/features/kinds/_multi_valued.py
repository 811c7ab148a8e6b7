"""A list of categories in each row."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from tfctr._utils import _checks, _hashing
from tfctr.features.kinds._feature import Raw
from tfctr.features.kinds._field import MAX_SLOTS, MISSING, Encoded, Field, Layout, joined
from tfctr.features.kinds._text_feature import TextFeature
from tfctr.features.kinds._vocabularies import Vocabularies
from tfctr.features.kinds._vocabulary import Vocabulary
from tfctr.io import _cells, _lists, _text
from tfctr.io._source import Block

POOLING_POWERS = {"mean": -1.0, "sum": 0.0, "sqrtn": -0.5}


@dataclasses.dataclass(frozen=True, kw_only=True)
class MultiValued(TextFeature):
    """A column with a list of categories in each row: a list column, or delimited text.

    It also takes the options of `Categorical`, which apply to the items. An empty list is missing.

    Args:
        name: The column.
        max_length: How many items of a list are used.
        separator: What stands between the items in text, and so in a request.
        pooling: Weights each of `n` items by `1/n` (`"mean"`), `1` (`"sum"`) or `1/√n` (`"sqrtn"`).
        weighted: Whether an item may end in a weight of its own, as in libFM's `7:0.5`.
        truncate: If False, a list longer than `max_length` is an error, in a request too.
        keep: Whether a longer list keeps its `"first"` items or, as a history should, its `"last"`.
        padding: An item that only fills lists up, such as `"0"`, and is dropped.
        brackets: Whether text such as `['a', 'b']` or `[1 2]` is read as the list that it shows.

    Examples:
        >>> feature = tfctr.MultiValued("tags", separator=",", max_length=3)
        >>> spec = tfctr.FeatureSpec([feature]).adapt({"tags": ["a,b", "b,a,c"]})
        >>> spec.fields[0].statistics.vocabulary
        ('a', 'b')
    """

    max_length: int = 16
    separator: str = "|"
    pooling: Literal["mean", "sum", "sqrtn"] = "mean"
    weighted: bool = False
    truncate: bool = True
    keep: Literal["first", "last"] = "first"
    padding: str | None = None
    brackets: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._count("max_length", maximum=MAX_SLOTS)
        _checks.choice("pooling", self.pooling, POOLING_POWERS)
        for flag in "weighted", "truncate", "brackets":
            _checks.choice(flag, getattr(self, flag), (False, True))
        _checks.choice("keep", self.keep, ("first", "last"))
        if self.padding is not None:
            object.__setattr__(self, "padding", str(self.padding))
        if not isinstance(self.separator, str) or not self.separator:
            raise _checks.invalid("separator", "some text", self.separator)

    @property
    def raw(self) -> Raw:
        return Raw(tf.string, separator=self.separator)

    def read(self, block: Block) -> pa.StringArray:
        text: pa.StringArray = super().read(block)
        if self.weighted:
            lists = pc.split_pattern(self._plain(text), self.separator)
            fine = pc.match_substring_regex(lists.flatten(), rf"^[^:]*$|:{_cells.NUMBER}\s*$")
            rows = np.asarray(pc.list_parent_indices(lists))[~np.asarray(fine)]
            block.reject(self.name, np.isin(np.arange(len(block)), rows), "with a bad weight.")
        if not self.truncate:
            block.reject(
                self.name,
                self.too_long(text),
                f"which has over {self.max_length:,} items. Declare this tfctr.MultiValued with a "
                f"larger `max_length`, up to {MAX_SLOTS:,}, or with `truncate=True` to drop the "
                "rest.",
            )
        return text

    def categories(self, cells: pa.StringArray) -> tuple[pa.StringArray, np.ndarray]:
        lists = self._kept(self._split(_text.to_tensor(cells)))
        return _text.to_arrow(self._names(lists.values)), lists.value_rowids().numpy()

    def too_long(self, cells: pa.StringArray) -> np.ndarray:
        # Only lists with this many separators need splitting, to see if the rest are blank.
        separators = pc.count_substring(self._plain(cells), self.separator)
        too_long = np.asarray(separators) >= self.max_length
        if too_long.any():
            lists = self._split(_text.to_tensor(cells.filter(too_long)))
            too_long[too_long.nonzero()] = lists.row_lengths().numpy() > self.max_length
        return too_long

    def layout(self, state: Vocabulary) -> list[Layout]:
        return [layout._replace(slots=self.max_length) for layout in super().layout(state)]

    @classmethod
    def encode_all(
        cls, fields: Sequence[Field], columns: Mapping[str, tf.Tensor], vocabularies: Vocabularies
    ) -> Encoded:
        return joined([f.feature._encode(f, columns[f.name], vocabularies) for f in fields])

    def describe(self, field: Field) -> str:
        which = f"the {self.keep}" if self.truncate else "up to"
        items = f"{self.pooling} of {which} {self.max_length} items"
        return f"{super().describe(field)}; {items}{self._notes(field.statistics)}"

    def _notes(self, state: Vocabulary) -> str:
        notes = f", split at {self.separator!r}" * (self.separator != MultiValued.separator)
        notes += f"; {self.padding} is padding" * (self.padding is not None)
        return notes + (f"; {state.cut / state.rows:.1%} of rows are cut" if state.cut else "")

    def _encode(self, field: Field, text: tf.Tensor, vocabularies: Vocabularies) -> Encoded:
        """A list gets one code, which ignores the order of its items."""
        lists, checks = self._split(text), []
        if not self.truncate:
            fits = tf.reduce_all(lists.row_lengths() <= self.max_length)
            message = f"Input {self.name} has a list of over {self.max_length} items."
            checks.append(tf.raw_ops.Assert(condition=fits, data=[message]))
        with tf.control_dependencies(checks):
            items = self._kept(lists).to_tensor("", shape=[None, self.max_length])
        ids, codes = vocabularies.look_up([field], self._names(items))
        # The first slot always counts, so that an empty list is one missing item.
        used = (codes != MISSING) | (np.arange(self.max_length) == 0)
        ones = tf.cast(used, tf.float32)
        scale = tf.reduce_sum(ones, axis=1, keepdims=True) ** POOLING_POWERS[self.pooling]
        code = tf.reduce_sum(_hashing.mix(codes) * tf.cast(used, tf.int64), axis=1, keepdims=True)
        return Encoded(ids, ones * self._weights(items) * scale, code)

    def _split(self, text: tf.Tensor) -> tf.RaggedTensor:
        """Splits `[rows]` lists into their items, without the blank ones."""
        parts = self._items(text)
        return tf.ragged.boolean_mask(parts, tf.strings.strip(parts) != "")

    def _items(self, text: tf.Tensor) -> tf.RaggedTensor:
        """Splits `[rows]` lists into all of their places, with `""` for padding."""
        text = _lists.unbracketed(text, self.separator) if self.brackets else text
        parts = tf.strings.split(text, self.separator)
        if self.padding is None:
            return parts
        return tf.strings.regex_replace(parts, rf"^\s*{re.escape(self.padding)}(\.0*)?\s*$", "")

    def _plain(self, text: pa.StringArray) -> pa.StringArray:
        return _lists.plain(text, self.separator) if self.brackets else text

    def _kept(self, lists: tf.RaggedTensor) -> tf.RaggedTensor:
        """The items that are used. TensorFlow's own slicing takes many times as many ops."""
        rows = lists.value_rowids()
        places = tf.range(tf.size(rows, tf.int64))
        if self.keep == "first":
            used = places - tf.gather(lists.row_starts(), rows) < self.max_length
        else:
            used = tf.gather(lists.row_limits(), rows) - places <= self.max_length
        return tf.ragged.boolean_mask(lists, lists.with_values(used))

    def _names(self, items: tf.Tensor) -> tf.Tensor:
        return tf.strings.regex_replace(items, ":[^:]*$", "") if self.weighted else items

    def _weights(self, items: tf.Tensor) -> tf.Tensor | float:
        if not self.weighted:
            return 1.0
        text = tf.strings.regex_replace(tf.strings.regex_replace(items, "^[^:]*$", "1"), "^.*:", "")
        weights = _cells.to_numbers(text, [f"Input {self.name} has an item with a bad weight."])
        return tf.where(tf.math.is_finite(weights), weights, 0.0)
