"""A feature's place in a batch and in the embedding table."""

import dataclasses
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import tensorflow as tf

MAX_SLOTS = 4096
MAX_ROWS = 2**31 - 1  # Rows are addressed with int32.

# A field's key is its salt XOR the code of its value. These are the codes of no real value.
MISSING = -(2**63)
UNSEEN = MISSING + 1

F = TypeVar("F")
S = TypeVar("S")


class Layout(NamedTuple):
    """What one field needs. The order of its rows is a stored format.

    Attributes:
        rows: How many embedding rows. The first stands for a missing value.
        slots: How many columns of a batch's `ids` and `values`.
        dense: Whether `values` carry the data. Then slot `i` always uses the `i`-th of the last
            `slots` rows, and a row for missing is optional.
        vocabulary: Its known values, whose rows follow those for missing and for unseen.
        added_rows: The rows of the vocabulary's last values, which lie at the end of the table.
        composed: Whether its values are also known with their accents decomposed.
        hashed: Whether values are hashed to the rows after the first.
        ordered: Whether the rows after the first stand for ever larger values.
        sequence: If its slots hold items in time order, a number that parallel sequences share.
    """

    rows: int
    slots: int = 1
    dense: bool = False
    vocabulary: Sequence[str] | None = None
    added_rows: Sequence[range] = ()
    hashed: bool = False
    ordered: bool = False
    composed: bool = False
    sequence: int | None = None


class Encoded(NamedTuple):
    """Some fields of a batch of rows.

    Attributes:
        ids: int32 `[batch, slots]`, the embedding rows.
        values: float32 `[batch, slots]`, which multiply those rows. By default 1.
        codes: int64 `[batch, fields]`, which identify the values in pairs and counts. By default
            the id of a field's first slot.
    """

    ids: tf.Tensor
    values: tf.Tensor | None = None
    codes: tf.Tensor | None = None


@dataclasses.dataclass(frozen=True)
class Field(Generic[F, S]):
    """An adapted feature or, for a feature such as a timestamp, one of its parts.

    Attributes:
        name: The column's name or, for a part, such as `time.hour`.
        feature: The declaration.
        statistics: What was learnt about the column.
        rows: Its rows in the embedding table, without any that were added later.
        slots: Its columns in a batch's `ids` and `values`.
        layout: What the feature asked for, with the rows of the feature that it shares, if any.
    """

    name: str
    feature: F
    statistics: S
    rows: range
    slots: range
    layout: Layout = dataclasses.field(repr=False)

    @property
    def is_dense(self) -> bool:
        return self.layout.dense

    @property
    def is_sequence(self) -> bool:
        return self.layout.sequence is not None

    @property
    def hashed(self) -> bool:
        return self.layout.hashed

    @property
    def has_vocabulary(self) -> bool:
        return self.layout.vocabulary is not None

    @property
    def missing_row(self) -> int:
        return self.rows.start

    @property
    def unseen_row(self) -> int:
        """Only a field with a vocabulary has one."""
        return self.rows.start + 1

    @property
    def value_rows(self) -> range:
        """The rows of the known values, or of the buckets."""
        return self.rows[2 if self.has_vocabulary else 1 :]

    @property
    def added_rows(self) -> list[range]:
        return list(self.layout.added_rows)

    @property
    def all_rows(self) -> np.ndarray:
        """`rows`, and then `added_rows`."""
        runs = self.rows, *self.added_rows
        return np.concatenate([np.arange(run.start, run.stop, dtype=np.int32) for run in runs])

    @property
    def all_value_rows(self) -> np.ndarray:
        """`value_rows`, and then `added_rows`."""
        return self.all_rows[self.value_rows.start - self.rows.start :]

    @property
    def num_values(self) -> int:
        return len(self.value_rows) + sum(map(len, self.added_rows))


def numbered_codes(field: Field) -> np.ndarray:
    """The code of a missing value, and then 0, 1 and so on, for each of a field's rows."""
    return np.append(MISSING, np.arange(field.num_values))


def by_slot(fields: Sequence[Field], x: np.ndarray) -> np.ndarray:
    """Repeats the last axis, which has an entry for each field, to have one for each slot."""
    return np.repeat(x, [len(field.slots) for field in fields], axis=-1)


def int64(value: int | Sequence[int]) -> tf.Tensor:
    return tf.constant(value, tf.int64)


def joined(parts: Sequence[Encoded]) -> Encoded:
    """Puts whole encodings side by side."""
    if len(parts) == 1:
        return parts[0]
    return Encoded(*(tf.concat(tensors, axis=1) for tensors in zip(*parts, strict=True)))
