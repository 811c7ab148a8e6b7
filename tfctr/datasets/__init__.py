"""Data to try things on: a synthetic log, and readers for well-known public ones."""

from tfctr.datasets._published import Published, avazu, criteo, frappe, movielens
from tfctr.datasets._synthetic import synthetic_clicks

__all__ = ["Published", "avazu", "criteo", "frappe", "movielens", "synthetic_clicks"]
