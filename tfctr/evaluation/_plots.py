"""The curves of a report."""

from typing import Any

import numpy as np

from tfctr._utils import _display
from tfctr.evaluation._scored import Scored

_POINTS = 500
_BINS = 10


def roc_and_calibration(scored: Scored, auc: float) -> Any:
    figure, (roc, calibration) = _display.subplots(2, (8.4, 3.8))
    scored = scored.take(np.argsort(-scored.scores))
    weights, clicks = scored.weights, scored.weights * scored.labels

    ends = np.flatnonzero(np.diff(scored.scores, append=-1))  # Of the runs of equal scores.
    ends = ends[np.linspace(0, len(ends) - 1, _POINTS).astype(int)]
    x, y = ([0, *(w.cumsum() / w.sum())[ends]] for w in (weights - clicks, clicks))
    roc.plot(x, y)
    roc.set(title=f"ROC, AUC {auc:.4f}", xlabel="False positive rate", ylabel="True positive rate")

    before = (weights.cumsum() - weights) / weights.sum()
    bins = (before[np.searchsorted(-scored.scores, -scored.scores)] * _BINS).astype(int)
    total, predicted, observed = (
        np.bincount(bins, w) for w in (weights, weights * scored.scores, clicks)
    )
    used = total > 0
    calibration.plot(predicted[used] / total[used], observed[used] / total[used], "o-")
    calibration.set(title="Calibration, by decile", xlabel="Predicted rate", ylabel="Observed rate")
    for axes in roc, calibration:
        axes.axline((0, 0), slope=1, color="grey", linestyle=":")
    return figure
