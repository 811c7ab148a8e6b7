"""Tells layers, while an export is traced, what is different there."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import tensorflow as tf


class Mode(NamedTuple):
    """How layers are to compute.

    Attributes:
        readers: What looks rows up in place of a table, by the `id` of its layer.
        without_xla: Whether the graph is sure to run op by op, as on a stock server.
    """

    readers: Mapping[int, Callable[[tf.Tensor], tf.Tensor]] = {}
    without_xla: bool = False


_MODE: contextvars.ContextVar[Mode | None] = contextvars.ContextVar("mode", default=None)


def current() -> Mode:
    return _MODE.get() or Mode()


@contextlib.contextmanager
def using(mode: Mode) -> Iterator[None]:
    token = _MODE.set(mode)
    try:
        yield
    finally:
        _MODE.reset(token)
