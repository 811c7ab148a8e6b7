"""A label with two classes."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfctr._utils import _checks
from tfctr.data._words import plain_words
from tfctr.features.targets._rate import Rate
from tfctr.features.targets._target import (
    OTHER_KINDS,
    SPELLINGS,
    LabelStatistics,
    read_numbers,
)
from tfctr.io import DataError, _cells
from tfctr.io._source import Block


@dataclasses.dataclass(frozen=True)
class Binary(Rate):
    """A label with two classes, such as a click. It is written 0/1, -1/1, true/false or yes/no.

    Args:
        name: The column.
        positive: For a label that is written otherwise: the value, or a list of the values, that
            counts as a click, in any letter case. Every other value counts as none.

    Examples:
        >>> log = {"site": ["a", "b", "a", "b"], "stars": [5, 2, 4, 4]}
        >>> spec = tfctr.FeatureSpec.infer(log, tfctr.Binary("stars", positive=[4, 5]))
        >>> spec.targets[0].statistics.mean
        0.75
    """

    classes = "0", "1"

    positive: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if np.ndim(self.positive) or isinstance(self.positive, set | frozenset):
            object.__setattr__(self, "positive", tuple(self.positive))
        if self.positive is not None and not min(map(len, self._positives()), default=0):
            raise _checks.invalid("positive", "a value of the label, or a list", self.positive)

    def reader(self) -> Callable[[Block], np.ndarray]:
        if self.positive is not None:
            return self._read_classes
        classes = TwoClasses()

        def read(block: Block) -> np.ndarray:
            labels = read_numbers(block, self.name)
            problem = f"but this label must be {SPELLINGS}. {OTHER_KINDS.format(self.name)}"
            block.reject(self.name, classes.others(labels), problem)
            return np.maximum(labels, 0)

        return read

    def adapted(self, statistics: LabelStatistics) -> Self:
        if self.positive is not None and not statistics.mean:
            raise DataError(f"No row of column {self.name!r} holds {self.positive!r}.")
        return super().adapted(dataclasses.replace(statistics, binary=True))

    def describe(self) -> str:
        rate = f", {self.statistics.mean:.2%} positive" if self.statistics else ""
        return repr(self.name) + rate

    def _positives(self) -> list[str]:
        values = self.positive if isinstance(self.positive, tuple) else [self.positive]
        return plain_words(pa.array(map(str, values), pa.string())).to_pylist()

    def _read_classes(self, block: Block) -> np.ndarray:
        cells = _cells.read_text(block, self.name).dictionary_encode()
        words = plain_words(cells.dictionary)
        clicks = np.asarray(pc.is_in(words, pa.array(self._positives())))
        return np.where(np.asarray(pc.equal(words, "")), np.nan, clicks)[cells.indices]


class TwoClasses:
    """Watches the labels of one pass. The negative class is 0 or -1, whichever comes first."""

    def __init__(self) -> None:
        self.negative: float | None = None

    def others(self, labels: np.ndarray) -> np.ndarray:
        """Marks what is neither of the classes, nor a gap."""
        if self.negative is None and (negatives := labels[np.isin(labels, (0, -1))]).size:
            self.negative = float(negatives[0])
        return (labels != 1) & (labels != self.negative) & ~np.isnan(labels)
