"""Scoring with an export. `tfctr.export` writes one."""

from tfctr.serving._load import Scorer, load

__all__ = ["Scorer", "load"]
