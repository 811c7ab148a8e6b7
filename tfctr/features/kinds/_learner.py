"""Statistics of one column, gathered in one pass and in bounded memory."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tfctr._utils._sketches import Sample
from tfctr.io._source import Block

_SAMPLE_VALUES = 200_000


def described(default: Any = 0) -> Any:
    """A field of a `State` that describes the column, and does not decide how it is encoded."""
    return dataclasses.field(default=default, compare=False, repr=False)


@dataclasses.dataclass(frozen=True, kw_only=True)
class State:
    """What was learnt about a column. A kind of feature adds its own fields, which JSON must hold.

    Attributes:
        missing: The rows without a value.
        distinct: The distinct values; a lower bound if there were too many to count.
    """

    missing: int = described()
    distinct: int = described()


class Extension(NamedTuple):
    """How later rows may change a vocabulary.

    Attributes:
        free_row: The first embedding row that nothing uses yet.
        forget_after: After how many extensions without it a value may lose its row; None for never.
    """

    free_row: int
    forget_after: int | None = None


class Learner(abc.ABC):
    """Learns a column's `State` from its blocks of rows."""

    @abc.abstractmethod
    def look(self, block: Block) -> Any:
        """Summarises a block. Several threads call this at once, so it changes nothing."""

    @abc.abstractmethod
    def add(self, summary: Any) -> None:
        """Takes in what `look` returned, block after block."""

    @abc.abstractmethod
    def state(self) -> State:
        """What all the blocks showed."""

    def extended(self, old: Any, extension: Extension) -> State:
        """An earlier state, with the blocks added. Known values keep their encoding."""
        new = self.state()
        missing, distinct = old.missing + new.missing, max(old.distinct, new.distinct)
        return dataclasses.replace(old, missing=missing, distinct=distinct)


class SampleLearner(Learner):
    """Counts the missing cells, and hands a uniform sample of the others to `learn`."""

    def __init__(
        self, read: Callable[[Block], Any], learn: Callable[[np.ndarray], State], size: int | None
    ) -> None:
        self._read, self._learn, self._size = read, learn, size
        self._sample = Sample(_SAMPLE_VALUES // (size or 1))
        self._missing = 0

    def look(self, block: Block) -> pa.Table:
        x = np.asarray(self._read(block))
        gaps = (x == "" if x.dtype == object else np.isnan(x)).reshape(len(x), -1).all(axis=1)
        return pa.table({"cells": as_arrow(x), "missing": gaps})

    def add(self, summary: pa.Table) -> None:
        self._missing += int(np.sum(summary["missing"].to_numpy()))
        self._sample.add(summary)

    def state(self) -> State:
        rows = self._sample.rows()
        cells = rows["cells"].filter(~rows["missing"].to_numpy())
        x = np.asarray(from_arrow(cells))
        distinct = 0 if self._size else len(cells.unique())
        return dataclasses.replace(self._learn(x), missing=self._missing, distinct=distinct)


def as_arrow(cells: pa.StringArray | np.ndarray) -> pa.Array:
    """What `Feature.read` returned, as the column of a table."""
    if isinstance(cells, pa.Array):
        return cells
    flat = pa.array(cells.ravel())
    return pa.FixedSizeListArray.from_arrays(flat, cells.shape[1]) if cells.ndim > 1 else flat


def from_arrow(column: pa.ChunkedArray) -> pa.StringArray | np.ndarray:
    cells = column.combine_chunks()
    if pa.types.is_fixed_size_list(cells.type):
        return np.asarray(cells.flatten()).reshape(-1, cells.type.list_size)
    return cells if pa.types.is_string(cells.type) else np.asarray(cells)
