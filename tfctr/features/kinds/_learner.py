"""Statistics of one column, gathered in one pass and in bounded memory."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from tfctr._utils._sketches import Sample
from tfctr.io._source import Block

_SAMPLE_VALUES = 200_000


def described(default: Any = 0) -> Any:
    """A field of a `State` that describes the column, and does not decide how it is encoded."""
    return dataclasses.field(default=default, compare=False)


@dataclasses.dataclass(frozen=True, kw_only=True)
class State:
    """What was learnt about a column. A kind of feature adds its own fields, which JSON must hold.

    Attributes:
        missing: The rows without a value.
        distinct: The distinct values; a lower bound if there were too many to count.
    """

    missing: int = described()
    distinct: int = described()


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
        cells = pa.array(x.ravel())
        cells = pa.FixedSizeListArray.from_arrays(cells, self._size) if self._size else cells
        return pa.table({"cells": cells, "missing": gaps})

    def add(self, summary: pa.Table) -> None:
        self._missing += int(np.sum(summary["missing"].to_numpy()))
        self._sample.add(summary)

    def state(self) -> State:
        rows = self._sample.rows()
        cells = rows["cells"].combine_chunks().filter(~rows["missing"].to_numpy())
        x = np.asarray(cells.flatten()).reshape(-1, self._size) if self._size else np.asarray(cells)
        distinct = 0 if self._size else len(cells.unique())
        return dataclasses.replace(self._learn(x), missing=self._missing, distinct=distinct)
