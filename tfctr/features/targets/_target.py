"""The base of every kind of label."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, Self

import keras
import numpy as np
import pyarrow as pa

from tfctr.data._words import plain_words
from tfctr.features._declaration import Declaration
from tfctr.io import _cells
from tfctr.io._source import Block

FLOAT_MAX = float(np.finfo(np.float32).max)
SPELLINGS = "0/1, -1/1, true/false or yes/no"
OTHER_KINDS = (
    "Name the class that counts as a click, with tfctr.Binary({0!r}, positive=...) or --positive; "
    "or predict a share, with tfctr.Rate({0!r}) or --rate; or a number, with task='regression', "
    "tfctr.Regression({0!r}) or --regression."
)


@dataclasses.dataclass(frozen=True)
class LabelStatistics:
    """What was learnt about a label.

    Attributes:
        mean: The weighted mean, which for a binary label is the click rate.
        spread: The weighted standard deviation.
        binary: Whether it has two classes, which `dataset` gives as 0 and 1.
        signed: Whether those classes were written -1 and 1.
        evidence: The first cell that showed it not to be binary. This is not saved.
    """

    mean: float
    spread: float
    binary: bool = False
    signed: bool = False
    evidence: str = dataclasses.field(default="", compare=False)


@dataclasses.dataclass(frozen=True)
class Target(Declaration, abc.ABC):
    """A column to predict, and all that follows from its kind: how it is read, the model's last
    layer, the loss, the metrics, and what the output is called.

    Attributes:
        name: The column.
        statistics: What a spec has learnt about it, for those in `spec.targets`.
        task: The `task=` of a model that agrees with it.
        output_name: What an export calls its scores, if it is the only label.
        is_probability: Whether scores are in [0, 1], and judged by log loss.
        classes: What the signature `classify` calls its two classes, if it has classes.
        loss: As `compile` takes it.
    """

    statistics: LabelStatistics | None = dataclasses.field(
        default=None, kw_only=True, compare=False, repr=False
    )

    task: ClassVar[str]
    output_name: ClassVar[str]
    is_probability: ClassVar[bool]
    classes: ClassVar[tuple[str, str] | None] = None
    loss: ClassVar[Any]

    @abc.abstractmethod
    def reader(self) -> Callable[[Block], np.ndarray]:
        """Makes what reads and checks the labels of one pass, as float64 with NaN for a gap."""

    @abc.abstractmethod
    def head(self, name: str | None = None) -> keras.layers.Layer:
        """The layer that makes the prediction of a list of `[batch, 1]` terms."""

    @abc.abstractmethod
    def metrics(self) -> list[keras.metrics.Metric]:
        """New metrics, for `compile` to take as `weighted_metrics`."""

    @property
    def loss_scale(self) -> float:
        """The unit of the loss, by which penalties are multiplied."""
        return 1.0

    def adapted(self, statistics: LabelStatistics) -> Self:
        """A copy that holds what was learnt from the training rows."""
        return dataclasses.replace(self, statistics=statistics)

    def describe(self) -> str:
        """The label, for the printed spec."""
        return repr(self.name) + (f", mean {self.statistics.mean:.4g}" if self.statistics else "")


def read_numbers(block: Block, column: str) -> np.ndarray:
    """Reads numbers, and yes and no as 1 and 0."""
    cells = block.table[column]
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        labels = _cells.read_numbers(block, column)
    else:
        encoded = _cells.read_text(block, column).dictionary_encode()
        labels, words = (
            x[encoded.indices] for x in _cells.parse_numbers(plain_words(encoded.dictionary))
        )
        advice = OTHER_KINDS.partition(";")[0].format(column)
        block.reject(column, words, f"but a label must be a number, or {SPELLINGS}. {advice}.")
    block.reject(column, np.abs(labels) > FLOAT_MAX, "which is too large for a label.")
    return labels
