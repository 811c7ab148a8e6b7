"""Whether one model is better than another."""

import statistics
from typing import NamedTuple

import keras
import numpy as np

from tfctr._utils import _checks, _display
from tfctr.evaluation._scored import Scored, score
from tfctr.io._open import SourceLike, open_repeatable
from tfctr.layers._spec_layer import find_spec


class Difference(NamedTuple):
    """A figure of two models, and the second's minus the first's, with a confidence interval."""

    first: float
    second: float
    difference: float
    low: float
    high: float


def compare(
    first: keras.Model,
    second: keras.Model,
    source: SourceLike,
    group: str | None = None,
    *,
    confidence: float = 0.95,
) -> "Comparison":
    """Measures how much better the second model is than the first, on the same rows.

    The intervals are paired, by DeLong's method for the AUC. They cover the luck of the sample, not
    that of training, for which you need several seeds.

    Args:
        first: The baseline.
        second: The challenger. It may have another spec, but the first's label and weight count.
        source: Raw rows with their labels.
        group: A column, such as the user, whose rows are not independent of one another.
        confidence: How often such an interval holds the truth.
    """
    z = statistics.NormalDist().inv_cdf((1 + _checks.number("confidence", confidence, below=1)) / 2)
    (a, b), _ = score([first, second], open_repeatable(source, find_spec(first).label), group, None)
    if a.auc() is None:
        raise ValueError("These rows have one class only, so there is no AUC to compare.")
    units = np.unique(a.groups, return_inverse=True)[1] if group else np.arange(len(a.labels))
    if not (count := units.max()):
        raise _checks.invalid("group", "a column with more than one value", group)

    def difference(before: tuple[float, np.ndarray], after: tuple[float, np.ndarray]) -> Difference:
        influences = np.bincount(units, after[1] - before[1])
        margin = z * float(np.sqrt(influences @ influences * (count + 1) / count))
        gain = after[0] - before[0]
        return Difference(before[0], after[0], gain, gain - margin, gain + margin)

    auc, loss = difference(_auc(a), _auc(b)), difference(_log_loss(a), _log_loss(b))
    return Comparison(auc, loss, len(a.labels), confidence)


class Comparison(_display.Shown):
    """What `tfctr.compare` found.

    Attributes:
        auc: Higher is better.
        log_loss: Lower is better.
    """

    def __init__(self, auc: Difference, log_loss: Difference, rows: int, confidence: float) -> None:
        self.auc, self.log_loss = auc, log_loss
        self._rows, self._confidence = rows, confidence

    def _table(self) -> _display.Table:
        rows = []
        for name, x, sign in ("AUC", self.auc, 1), ("log loss", self.log_loss, -1):
            winner = "the second" if x.difference * sign > 0 else "the first"
            verdict = "no clear difference" if x.low <= 0 <= x.high else f"{winner} is better"
            figures = f"{x.first:.4f}", f"{x.second:.4f}", f"{x.difference:+.4f}"
            rows.append([name, *figures, f"{x.low:+.4f} to {x.high:+.4f}", verdict])
        header = ["", "first", "second", "difference", f"{self._confidence:.0%} interval", ""]
        return _display.Table(f"Comparison on {self._rows:,} rows", header, rows, range(1, 5))


# Each of these returns a figure, and how much each row moves it.


def _auc(rows: Scored) -> tuple[float, np.ndarray]:
    auc, clicks = rows.auc() or 0.0, rows.weights @ rows.labels
    own = np.where(rows.labels, clicks, rows.weights.sum() - clicks)
    return auc, rows.weights / own * (rows.wins() / (rows.weights.sum() - own) - auc)


def _log_loss(rows: Scored) -> tuple[float, np.ndarray]:
    shares, losses = rows.weights / rows.weights.sum(), rows.losses()
    return float(shares @ losses), shares * (losses - shares @ losses)
