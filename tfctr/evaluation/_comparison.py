"""Whether one model is better than another."""

import statistics
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tfctr._utils import _checks, _display
from tfctr.evaluation._judging import Judging, by_label
from tfctr.evaluation._report import Contender
from tfctr.evaluation._scored import Scored
from tfctr.features import Target
from tfctr.features._labels import Labels
from tfctr.io._open import SourceLike


class Difference(NamedTuple):
    """A figure of two models, and the second's minus the first's, with a confidence interval."""

    first: float
    second: float
    difference: float
    low: float
    high: float


def compare(
    first: Contender,
    second: Contender,
    source: SourceLike,
    group: str | None = None,
    *,
    confidence: float = 0.95,
    label: Labels = None,
    weight: str | None = None,
) -> Any:
    """Measures how much better the second model is than the first, on the same rows.

    The intervals are paired, by DeLong's method for the AUC. They cover the luck of the sample, not
    that of training, for which you need several seeds.

    Args:
        first: The baseline: a model, a loaded export, a client, or a score for each row.
        second: The challenger, which may have another spec.
        source: Raw rows with their labels.
        group: A column, such as the user, whose rows are not independent of one another.
        confidence: How often such an interval holds the truth.
        label: By default the first model's. Two arrays of scores need it.
        weight: Likewise, a column of sample weights.

    Returns:
        A `Comparison` or, with several labels, a dict of them for each that both predict.

    Examples:
        >>> log = {"click": [0, 0, 1, 1]}
        >>> tfctr.compare([0.5] * 4, [0.1, 0.2, 0.6, 0.9], log, label="click").auc.difference
        0.5
    """
    confidence = _checks.number("confidence", confidence, below=1)
    judging = Judging([first, second], source, label, weight, group)
    (before, after), sides = judging.scored, zip(("first", "second"), judging.notes, strict=True)
    notes = [f"For the {side}, {note}." for side, note in sides if note]
    results = {
        name: Comparison(judging.targets[name], before[name], after[name], group, confidence)
        for name in before
        if name in after
    }
    if not results:
        raise ValueError(f"These do not predict the same thing: {[*before]} and {[*after]}.")
    for comparison in results.values():
        comparison.notes += notes
    return by_label(judging.labelling, results)


class Comparison(_display.PrintedAsTable):
    """What `tfctr.compare` found for one label.

    Attributes:
        auc: Higher is better. It is None for regression.
        log_loss: Lower is better. It is None for regression.
        rmse: For regression. Lower is better.
        notes: Which fields have drifted, for either model.
    """

    def __init__(
        self, target: Target, a: Scored, b: Scored, group: str | None, confidence: float
    ) -> None:
        self._rows, self._confidence = len(a.labels), confidence
        self.notes: list[str] = []
        if not a.weights.any():
            raise ValueError(f"No row has both the label {target.name!r} and a weight above 0.")
        if target.is_probability and a.auc() is None:
            raise ValueError(f"Column {target.name!r} has one class only, so there is no AUC.")
        units = np.unique(a.groups, return_inverse=True)[1] if group else np.arange(self._rows)
        if not (count := units.max()):
            raise _checks.invalid("group", "a column with more than one value", group)
        z = statistics.NormalDist().inv_cdf((1 + confidence) / 2)

        def difference(figure: Callable[[Scored], tuple[float, np.ndarray]]) -> Difference:
            (first, before), (second, after) = figure(a), figure(b)
            influences, gain = np.bincount(units, after - before), second - first
            margin = z * float(np.sqrt(influences @ influences * (count + 1) / count))
            return Difference(first, second, gain, gain - margin, gain + margin)

        self.auc = difference(_auc) if target.is_probability else None
        self.log_loss = difference(_log_loss) if target.is_probability else None
        self.rmse = None if target.is_probability else difference(_rmse)

    def _table(self) -> _display.Table:
        rows, found = [], [("AUC", self.auc), ("log loss", self.log_loss), ("RMSE", self.rmse)]
        for name, x in ((name, x) for name, x in found if x):
            winner = "the second" if (x.difference > 0) == (x is self.auc) else "the first"
            verdict = "no clear difference" if x.low <= 0 <= x.high else f"{winner} is better"
            figures = f"{x.first:.4f}", f"{x.second:.4f}", f"{x.difference:+.4f}"
            rows.append([name, *figures, f"{x.low:+.4f} to {x.high:+.4f}", verdict])
        header = ["", "first", "second", "difference", f"{self._confidence:.0%} interval", ""]
        title = f"Comparison on {self._rows:,} rows"
        return _display.Table(title, header, rows, range(1, 5), self.notes)


# Each of these returns a figure, and how much each row moves it.


def _auc(rows: Scored) -> tuple[float, np.ndarray]:
    auc, (clicks, others), (below, above) = rows.auc() or 0.0, rows.classes(), rows.wins()
    as_clicks = clicks / clicks.sum() * (below / others.sum() - auc)
    return auc, as_clicks + others / others.sum() * (above / clicks.sum() - auc)


def _log_loss(rows: Scored) -> tuple[float, np.ndarray]:
    return _mean(rows, rows.log_losses())


def _rmse(rows: Scored) -> tuple[float, np.ndarray]:
    square, influences = _mean(rows, rows.squared_errors())
    return square**0.5, influences / (2 * square**0.5 or 1)


def _mean(rows: Scored, x: np.ndarray) -> tuple[float, np.ndarray]:
    return rows.mean(x), rows.weights / rows.weights.sum() * (x - rows.mean(x))
