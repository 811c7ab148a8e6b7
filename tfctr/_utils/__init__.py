"""Helpers that import nothing else of tfctr."""
