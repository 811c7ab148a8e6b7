"""Bridges to other libraries. Each is a module of its own, which needs its extra."""
