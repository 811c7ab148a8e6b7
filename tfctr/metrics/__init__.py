"""Keras metrics for click prediction."""

from tfctr.metrics._auc import AUC

__all__ = ["AUC"]
