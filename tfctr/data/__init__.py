"""Rows on their way to a model: split, encoded, cached and batched."""
