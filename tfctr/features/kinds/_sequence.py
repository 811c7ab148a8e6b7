"""A list in time order, such as the items that a user has clicked."""

import dataclasses
from collections import abc
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from tfctr.features.kinds._field import MISSING, Encoded, Field, Layout, joined
from tfctr.features.kinds._learner import Learner
from tfctr.features.kinds._multi_valued import POOLING_POWERS, MultiValued
from tfctr.features.kinds._text_feature import Counting, TextFeature
from tfctr.features.kinds._vocabularies import Vocabularies
from tfctr.features.kinds._vocabulary import Vocabulary
from tfctr.io import _text
from tfctr.io._source import Block


@dataclasses.dataclass(frozen=True, kw_only=True)
class SequenceState(Vocabulary):
    """What was learnt about a column of sequences.

    Attributes:
        length_sum: A checksum of their lengths, which parallel sequences have in common.
    """

    length_sum: int = 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sequence(MultiValued):
    """A column with a history in each row, oldest first: a list column, or delimited text.

    It keeps the newest items, their order, and the places of blank ones. Sequences that are equally
    long in every training row are parallel, as items and their categories are, and stay aligned.
    Places at the end that are blank in all of them are padding.

    It also takes the options of `Categorical`, which apply to the items. With `share`, `DIN` and
    `BST` weigh the items against that column. Other models pool them, and pairs of values take the
    newest item for the whole.

    Args:
        name: The column.
        max_length: How many of the newest items are used.
        separator: What stands between the items in text, and so in a request.
        pooling: Weights each of `n` items by `1/n` (`"mean"`), `1` (`"sum"`) or `1/√n` (`"sqrtn"`).
        padding: An item that only fills lists up, such as `"0"`, and counts as blank.
        brackets: Whether text such as `['a', 'b']` or `[1 2]` is read as the list that it shows.

    Examples:
        >>> log = {"item": ["a", "b", "a", "b"], "history": ["", "a", "a|b", "b|a||b"]}
        >>> history = tfctr.Sequence("history", share="item", max_length=3)
        >>> spec = tfctr.FeatureSpec([history, tfctr.Categorical("item")]).adapt(log)
        >>> next(iter(spec.dataset(log)))["ids"][:, :3].numpy().tolist()
        [[0, 0, 0], [0, 0, 2], [0, 2, 3], [2, 0, 3]]
    """

    state_type = SequenceState

    max_length: int = 50
    weighted: ClassVar[bool] = False  # type: ignore[misc]
    truncate: ClassVar[bool] = True  # type: ignore[misc]
    keep: ClassVar[Any] = "last"  # type: ignore[misc]

    def categories(self, cells: pa.StringArray) -> tuple[pa.StringArray, np.ndarray]:
        lists = self._split(_text.to_tensor(cells))
        places = self._places(lists, _padding(lists)).numpy()
        return _text.to_arrow(lists.values).take(places[places >= 0]), np.nonzero(places >= 0)[0]

    def learner(self, owner: Learner | None) -> Learner:
        return _Counting(self, owner)

    def layout(self, state: Any) -> list[Layout]:
        return [layout._replace(sequence=state.length_sum) for layout in super().layout(state)]

    @classmethod
    def encode_all(
        cls,
        fields: abc.Sequence[Field],
        columns: abc.Mapping[str, tf.Tensor],
        vocabularies: Vocabularies,
    ) -> Encoded:
        lists = {f.name: f.feature._split(columns[f.name]) for f in fields}
        paddings = [(f.layout.sequence, _padding(lists[f.name])) for f in fields]
        parts = []
        for f in fields:
            padding = tf.reduce_min([x for key, x in paddings if key == f.layout.sequence], axis=0)
            parts.append(f.feature._encode_lists(f, lists[f.name], padding, vocabularies))
        return joined(parts)

    def describe(self, field: Field) -> str:
        items = f"the last {self.max_length} items, in order"
        return f"{TextFeature.describe(self, field)}; {items}{self._notes(field.statistics)}"

    def probes(self, state: Vocabulary) -> list[Any]:
        items = super().probes(state)
        return [*items, self.separator.join(items), self.separator.join(items[::-1])]

    def _encode_lists(
        self, field: Field, lists: tf.RaggedTensor, padding: tf.Tensor, vocabularies: Vocabularies
    ) -> Encoded:
        """The newest item has the last slot. An empty sequence is one missing item there."""
        found = vocabularies.look_up([field], tf.concat([[""], lists.values], axis=0)[:, None])
        ids, codes = (tf.gather(x[:, 0], 1 + self._places(lists, padding)) for x in found)
        present = tf.cast(codes != MISSING, tf.float32)
        count = tf.reduce_sum(present, axis=1, keepdims=True)
        last = np.arange(self.max_length) == self.max_length - 1
        values = present * tf.maximum(count, 1.0) ** POOLING_POWERS[self.pooling]
        return Encoded(ids, tf.where((count == 0) & last, 1.0, values), codes[:, -1:])

    def _split(self, text: tf.Tensor) -> tf.RaggedTensor:
        return self._items(text)

    def _places(self, lists: tf.RaggedTensor, padding: tf.Tensor) -> tf.Tensor:
        """Where each row's newest items lie in `lists.values`, with -1 before its first."""
        places = (lists.row_limits() - padding)[:, None] + np.arange(-self.max_length, 0)
        return tf.where(places >= lists.row_starts()[:, None], places, -1)


def _padding(lists: tf.RaggedTensor) -> tf.Tensor:
    """How many blank items each list ends in. That is very many if it has no others."""
    rows = lists.value_rowids()
    later = tf.gather(lists.row_limits() - 1, rows) - tf.range(tf.size(rows, tf.int64))
    later = tf.where(tf.strings.strip(lists.values) == "", tf.constant(2**40, tf.int64), later)
    return tf.math.unsorted_segment_min(later, rows, lists.nrows())


class _Counting(Counting):
    """Also sums the lengths, and keeps labels out of a shared vocabulary."""

    _feature: Sequence
    _length_sum = 0

    def look(self, block: Block) -> Any:
        text = self._feature._plain(self._feature.read(block))
        separators = np.asarray(pc.count_substring(text, self._feature.separator), np.int64)
        return super().look(block), int(separators @ separators)

    def add(self, summary: Any) -> None:
        super().add(summary[0])
        self._length_sum += summary[1]

    def state(self) -> SequenceState:
        return SequenceState(**vars(super().state()), length_sum=self._length_sum)

    def offered(self, columns: abc.Sequence[Counting]) -> pa.Table:
        """Only values that are never candidates.

        A rare candidate that was clicked comes back in later histories. If those brought it into
        the vocabulary, "unseen" would stand for "not clicked".
        """
        totals = super().offered(columns)
        for column in columns:
            if not isinstance(column, _Counting):
                candidates = column.offered(columns)["value"].combine_chunks()
                totals = totals.filter(pc.invert(pc.is_in(totals["value"], candidates)))
        return totals
