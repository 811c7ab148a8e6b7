"""Keras metrics for click prediction. Give them to `compile` as `weighted_metrics`."""

from tfctr.metrics._auc import AUC
from tfctr.metrics._sums import Calibration, NormalizedEntropy

__all__ = ["AUC", "Calibration", "NormalizedEntropy"]
