"""Optimizers whose cost follows the rows that a step touches."""

from tfctr.optimizers._lazy_adam import LazyAdam

__all__ = ["LazyAdam"]
