"""What `tfctr.evaluate` and `tfctr.compare` return."""

from tfctr.evaluation._comparison import Comparison, Difference
from tfctr.evaluation._report import Report

__all__ = ["Comparison", "Difference", "Report"]
