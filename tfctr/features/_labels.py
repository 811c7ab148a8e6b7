"""A spec's labels and sample weights: how they are read, and what is learnt about them."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

from tfctr._utils import _checks
from tfctr.features.targets._binary import Binary, TwoClasses
from tfctr.features.targets._regression import Regression
from tfctr.features.targets._target import (
    FLOAT_MAX,
    OTHER_KINDS,
    SPELLINGS,
    LabelStatistics,
    Target,
)
from tfctr.io import DataError, _cells
from tfctr.io._source import Block

# A bare name leaves its kind to the rows and to the model's `task`.
Label: TypeAlias = str | Target
Labels: TypeAlias = Label | Sequence[Label] | None


def declared(label: Labels) -> tuple[Label, ...]:
    labels = () if label is None else (label,) if isinstance(label, str | Target) else label
    if not isinstance(labels, Iterable) or not all(isinstance(x, str | Target) for x in labels):
        raise _checks.invalid("label", "a column, a target such as tfctr.Binary, or a list", label)
    return tuple(labels)


def name_of(label: Label) -> str:
    return label if isinstance(label, str) else label.name


def target_of(label: Label, statistics: LabelStatistics | None) -> Target:
    """A label with its statistics. A bare name is what its rows were."""
    if isinstance(label, Target):
        return dataclasses.replace(label, statistics=statistics)
    kind = Binary if statistics is None or statistics.binary else Regression
    return kind(label, statistics=statistics)


def predicted(label: Label, statistics: LabelStatistics | None, task: str | None) -> Target:
    """A label as a model with that task predicts it. A bare name needs a task to be a number."""
    if isinstance(label, Target):
        if task not in (None, label.task):
            raise _checks.invalid("task", f"None, since the label is {label}", task)
    elif task == "regression":
        if statistics and statistics.signed:
            raise _checks.invalid("task", "'binary' for a label of -1 and 1, read as 0 and 1", task)
        return Regression(label, statistics=statistics)
    elif statistics and not statistics.binary:
        raise ValueError(
            f"{statistics.evidence or f'Column {label!r} holds other numbers'}, but a binary label "
            f"is {SPELLINGS}. {OTHER_KINDS.format(label)}"
        )
    return target_of(label, statistics)


class LabelReader:
    """Reads the labels and weights of one pass over a source.

    One of several labels may be missing in a row, and is then 0 with a weight of 0.
    """

    def __init__(self, targets: Sequence[Target], weight: str | None) -> None:
        self._readers = {target.name: target.reader() for target in targets}
        self._weight = weight

    def __call__(self, block: Block) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        weights = np.ones(len(block))
        if self._weight:
            weights = _cells.read_numbers(block, self._weight)
            valid = (weights >= 0) & (weights <= FLOAT_MAX)
            block.reject(self._weight, ~valid, "but a weight must be a finite number, 0 or more.")
        found = {}
        for name, read in self._readers.items():
            gaps = np.isnan(labels := read(block))
            if len(self._readers) == 1:
                advice = "To score rows whose labels are not known, use dataset(..., labels=False)."
                block.reject(name, gaps, f"but every row needs a label. {advice}")
            found[name] = np.where(gaps, 0, labels), np.where(gaps, 0, weights)
        return found


class LabelLearner:
    """Learns the statistics of labels, and whether those with a bare name are binary."""

    def __init__(self, labels: Sequence[Label], weight: str | None) -> None:
        self._labels = {name_of(label): label for label in labels}
        targets = [Regression(x) if isinstance(x, str) else x for x in labels]
        self._read = LabelReader(targets, weight)
        self._columns = {name: _Moments() for name in self._labels}

    def add(self, block: Block) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Takes a block in, and returns its labels and weights as they are written."""
        found = self._read(block)
        for name, (labels, weights) in found.items():
            self._columns[name].add(block, name, labels, weights)
        return found

    def statistics(self) -> dict[str, LabelStatistics | None]:
        return {name: self._columns[name].statistics(label) for name, label in self._labels.items()}


class _Moments:
    def __init__(self) -> None:
        self._classes, self._evidence = TwoClasses(), ""
        self._origin: float | None = None  # Squares of large labels would drown a small variance.
        self._sums = np.zeros(3)

    def add(self, block: Block, name: str, labels: np.ndarray, weights: np.ndarray) -> None:
        others = self._classes.others(np.where(weights > 0, labels, np.nan))
        if others.any() and not self._evidence:
            self._evidence = block.describe(name, int(others.argmax()))
        if self._origin is None and weights.any():
            self._origin = float(labels[weights.argmax()])
        self._sums += [weights @ (labels - (self._origin or 0)) ** k for k in range(3)]

    def statistics(self, label: Label) -> LabelStatistics | None:
        if self._origin is None:
            raise DataError(f"No row has both the label {name_of(label)!r} and a weight above 0.")
        shift, square = (self._sums[1:] / self._sums[0]).tolist()
        mean, spread = self._origin + shift, max(square - shift**2, 0) ** 0.5
        if isinstance(label, Target):
            return label.adapted(LabelStatistics(mean, spread)).statistics
        if not self._evidence and self._classes.negative == -1:
            return LabelStatistics((mean + 1) / 2, spread / 2, binary=True, signed=True)
        return LabelStatistics(mean, spread, not self._evidence, evidence=self._evidence)
