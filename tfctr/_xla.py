"""Compiles the few training kernels that are only fast under XLA, whatever the model's setting."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Never call the result outside training: a stock server cannot run it."""
    return tf.function(function, jit_compile=True, autograph=False, reduce_retracing=True)
