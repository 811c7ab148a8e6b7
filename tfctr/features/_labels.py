"""Labels and sample weights."""

import dataclasses

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfctr.features._numbers import FLOAT_MAX
from tfctr.io import _cells
from tfctr.io._source import Block

_WORDS = {"true": "1", "t": "1", "yes": "1", "y": "1", "false": "0", "f": "0", "no": "0", "n": "0"}
_SPELLINGS = "0/1, -1/1, true/false or yes/no"


@dataclasses.dataclass(frozen=True)
class LabelStatistics:
    """What was learnt about the label.

    Attributes:
        mean: The weighted mean, which for a binary label is the click rate.
        spread: The weighted standard deviation.
        binary: Whether it had two classes, in which case `dataset` gives them as 0 and 1.
        signed: Whether those classes were written -1 and 1.
        evidence: The first cell that showed it not to be binary. This is not saved.
    """

    mean: float
    spread: float
    binary: bool
    signed: bool
    evidence: str = dataclasses.field(default="", compare=False)

    def require_binary(self, label: str) -> None:
        if not self.binary:
            raise ValueError(
                f"{self.evidence or f'Column {label!r} holds other numbers'}, but a binary label "
                f"is {_SPELLINGS}. To predict a number, give the model task='regression'."
            )


class LabelReader:
    """Reads the labels of one pass over a source, and keeps track of whether they are binary."""

    def __init__(self, column: str) -> None:
        self._column = column
        self._negative: float | None = None
        self._evidence = ""
        self._moments = np.zeros(3)

    def read(self, block: Block, weights: np.ndarray | None = None) -> np.ndarray:
        """Returns the labels as they are written."""
        labels = self._parse(block)
        if not self._evidence:
            self._evidence = self._first_other(block, labels)
        self._moments += [np.sum(labels**k * (1 if weights is None else weights)) for k in range(3)]
        return labels

    def read_binary(self, block: Block) -> np.ndarray:
        """Returns 0 and 1. Any third value is an error."""
        labels = self._parse(block)
        block.reject(self._column, self._others(labels), f"but this label must be {_SPELLINGS}.")
        return np.maximum(labels, 0)

    def statistics(self) -> LabelStatistics:
        mean, square = self._moments[1:] / (self._moments[0] or 1)
        spread = np.sqrt(max(square - mean**2, 0))
        binary = not self._evidence
        if signed := binary and self._negative == -1:
            mean, spread = (mean + 1) / 2, spread / 2
        return LabelStatistics(float(mean), float(spread), binary, signed, self._evidence)

    def _parse(self, block: Block) -> np.ndarray:
        cells = block.table[self._column]
        if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
            labels = _cells.read_numbers(block, self._column)
        else:
            encoded = _cells.read_text(block, self._column).dictionary_encode()
            words = pc.utf8_lower(pc.utf8_trim_whitespace(encoded.dictionary))
            digits = pa.array(_WORDS.values()).take(pc.index_in(words, pa.array(list(_WORDS))))
            labels = _cells.parse_numbers(pc.coalesce(digits, words))[0][encoded.indices]
        block.reject(
            self._column,
            ~(np.abs(labels) <= FLOAT_MAX),
            f"but a label must be a number, or {_SPELLINGS}. To score rows whose labels are not "
            "known, use dataset(..., labels=False).",
        )
        return labels

    def _others(self, labels: np.ndarray) -> np.ndarray:
        """Marks what is neither 1 nor the negative class, which is 0 or -1, as it first came."""
        if self._negative is None and (negatives := labels[np.isin(labels, (0, -1))]).size:
            self._negative = float(negatives[0])
        return (labels != 1) & (labels != self._negative)

    def _first_other(self, block: Block, labels: np.ndarray) -> str:
        others = self._others(labels)
        return block.describe(self._column, int(others.argmax())) if others.any() else ""


def read_weights(block: Block, column: str) -> np.ndarray:
    weights = _cells.read_numbers(block, column)
    valid = (weights >= 0) & (weights <= FLOAT_MAX)
    block.reject(column, ~valid, "but a weight must be a finite number, 0 or more.")
    return weights
