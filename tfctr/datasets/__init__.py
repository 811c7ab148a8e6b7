"""Data to try things on."""

from tfctr.datasets._synthetic import synthetic_clicks

__all__ = ["synthetic_clicks"]
