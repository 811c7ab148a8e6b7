"""The base of every kind of feature."""

import abc
import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.features._declaration import Declaration
from tfctr.features.kinds._field import MAX_ROWS, Encoded, Field, Layout, joined
from tfctr.features.kinds._learner import Learner, SampleLearner, State
from tfctr.features.kinds._vocabularies import Vocabularies
from tfctr.io import _cells, _text
from tfctr.io._source import Block


class Raw(NamedTuple):
    """The tensor that carries a column in a request.

    Attributes:
        dtype: `tf.string`, with `""` for missing, or `tf.float32`, with NaN.
        size: The numbers in each row, if it is `[batch, size]` and not `[batch]`.
        separator: What joins the items of a string, if it is a list.
    """

    dtype: tf.DType
    size: int | None = None
    separator: str | None = None

    def read(self, block: Block, column: str, advice: str = "") -> pa.StringArray | np.ndarray:
        """Reads a column of any source in this form."""
        if self.dtype == tf.string:
            return _cells.read_text(block, column, self.separator)
        if self.size:
            numbers = _cells.read_vectors(block, column, self.size)
        else:
            numbers = _cells.read_numbers(block, column, advice)
        with np.errstate(over="ignore"):
            return numbers.astype(np.float32)


@dataclasses.dataclass(frozen=True)
class Feature(Declaration, abc.ABC):
    """One column, and all that it takes to turn it into one or more fields of a model.

    To add a kind, subclass this as a frozen dataclass whose fields are its options. Define `raw`,
    `layout` and `encode`; and `learn`, with `state_type`, if it needs statistics. Defining the
    class registers it, so that specs and models that use it load.

    Args:
        name: The column.
    """

    state_type: ClassVar[type[State]] = State

    @property
    @abc.abstractmethod
    def raw(self) -> Raw:
        """The tensor that carries the column in a request."""

    @property
    def field_names(self) -> list[str]:
        return [self.name]

    @property
    def owner(self) -> str:
        """The feature whose embedding rows this one uses."""
        return self.name

    def read(self, block: Block) -> pa.StringArray | np.ndarray:
        """Reads and checks the column, as a request carries it."""
        return self.raw.read(block, self.name)

    def learn(self, sample: np.ndarray) -> State:
        """Learns from a uniform sample of the values that are not missing."""
        return self.state_type()

    def learner(self, owner: Learner | None) -> Learner:
        """Override this where a sample will not do. `owner` is that of a shared feature."""
        return SampleLearner(self.read, self.learn, self.raw.size)

    def settled(self, state: Any) -> Self:
        """This feature, with any option filled in that it leaves to the training rows."""
        return self

    def too_long(self, cells: Any) -> np.ndarray:
        """Marks, among what `read` returned, the lists that have more items than are used."""
        return np.zeros(len(cells), bool)

    @abc.abstractmethod
    def layout(self, state: Any) -> list[Layout]:
        """The embedding rows and the slots that each of its fields needs."""

    def encode(self, state: Any, x: tf.Tensor) -> Encoded:
        """Encodes the raw tensor in TensorFlow ops, counting ids from the feature's first row."""
        raise NotImplementedError(f"{type(self).__name__} must define `encode` or `encode_all`.")

    @classmethod
    def encode_all(
        cls, fields: Sequence[Field], columns: Mapping[str, tf.Tensor], vocabularies: Vocabularies
    ) -> Encoded:
        """Encodes all fields of this kind, with rows of the whole table. Override it to batch."""
        parts = []
        for feature, group in itertools.groupby(fields, lambda field: field.feature):
            first, *_ = own = list(group)
            ids, values, codes = feature.encode(first.statistics, columns[feature.name])
            ids = tf.cast(ids, tf.int32)
            if codes is None:
                codes = tf.gather(ids, [f.slots.start - first.slots.start for f in own], axis=1)
            values = tf.ones_like(ids, tf.float32) if values is None else values
            parts.append(Encoded(ids + first.rows.start, values, tf.cast(codes, tf.int64)))
        return joined(parts)

    @classmethod
    def encode_block(
        cls, fields: Sequence[Field], block: Block, vocabularies: Vocabularies
    ) -> Encoded:
        """Does what `encode_all` does, for a block of a source. Override it to take a shortcut."""
        cells = {f.name: f.read(block) for f in (field.feature for field in fields)}
        return cls.encode_all(fields, _text.to_tensors(cells), vocabularies)

    @classmethod
    def block_ids(
        cls, fields: Sequence[Field], block: Block, vocabularies: Vocabularies
    ) -> np.ndarray:
        """The `ids` of `encode_block` as `[slots, rows]`. Given `row_codes`, they say it all."""
        return cls.encode_block(fields, block, vocabularies).ids.numpy().T

    def row_codes(self, field: Field) -> np.ndarray | None:
        """The code of each of `field.all_rows`, if it has one slot, whose value is always 1.

        If all fields have them, a dataset keeps only ids. A subclass does not inherit this.
        """
        return None

    def describe(self, field: Field) -> str:
        """How a field is encoded, for the printed spec."""
        return f"{field.num_values:,} values"

    def values(self, field: Field) -> Sequence[Any]:
        """What each of a field's rows stands for, after those for missing and for unseen."""
        return range(field.num_values)

    @property
    def example(self) -> Any:
        """A made-up raw value, for warm-up requests and for `tfctr inspect`."""
        if self.raw.dtype == tf.string:
            return "example"
        return np.full(self.raw.size, 0.5) if self.raw.size else 1.0

    def probes(self, state: Any) -> list[Any]:
        """Raw values that reach different rows, on which an export is compared with its model."""
        return [self.example, "" if self.raw.dtype == tf.string else self.example * np.nan]

    def _count(self, name: str, minimum: int = 1, maximum: int = MAX_ROWS) -> None:
        """Checks an integer option, and stores it as a plain `int` whatever NumPy made of it."""
        value = _checks.integer(name, getattr(self, name), minimum, maximum)
        object.__setattr__(self, name, value)
