"""The protocol by which a layer computes once what several rows have in common."""

import abc
from typing import Any, Protocol

import numpy as np
import tensorflow as tf


class SharingLayer(Protocol):
    """A layer, or a model, that can save work when rows have entries in common. It is optional.

    A subclass that overrides `call` does not inherit it.
    """

    def call_sharing(self, sharing: "Sharing", *args: Any, **kwargs: Any) -> Any:
        """Returns what `call(*args, **kwargs)` does outside training. It never runs under XLA."""


class Sharing(abc.ABC):
    """What is known of a batch in which each `n` rows in turn have one context.

    Attributes:
        n: The rows of a context, as a scalar tensor.
    """

    def __init__(self, n: tf.Tensor) -> None:
        self.n = n
        self._marks: dict[Any, Any] = {}

    def shared(self, x: tf.Tensor) -> np.ndarray:
        """Marks, in the shape of one row, the entries that are known to be equal in a context."""
        return np.broadcast_to(self._marks.get(x.ref(), False), [n or 1 for n in x.shape[1:]])

    def mark(self, x: tf.Tensor, shared: np.ndarray | np.bool_ | bool) -> tf.Tensor:
        """Tells later layers which entries of `x` are shared, and returns `x`."""
        self._marks[x.ref()] = shared
        return x

    def first(self, x: tf.Tensor) -> tf.Tensor:
        """One row for each context."""
        return tf.gather(x, tf.range(0, tf.shape(x)[0], self.n))

    def matmul(self, x: tf.Tensor, kernel: Any) -> tf.Tensor:
        """`x @ kernel`, in which the shared columns are multiplied once for each context."""
        shared, kernel = self.shared(x), tf.convert_to_tensor(kernel)
        if shared.ndim != 1 or not shared.any():
            return x @ kernel
        once = tf.where(shared, self.first(x), tf.zeros((), x.dtype)) @ kernel
        if shared.all():
            return self.mark(tf.gather(once, tf.range(tf.shape(x)[0]) // self.n), True)
        own = np.flatnonzero(~shared)
        runs = np.split(own, 1 + np.flatnonzero(np.diff(own) > 1))
        each = tf.concat([x[:, run[0] : run[-1] + 1] for run in runs], 1) @ tf.gather(kernel, own)
        width = kernel.shape[1]
        return tf.reshape(tf.reshape(each, [-1, self.n, width]) + once[:, None], [-1, width])

    @abc.abstractmethod
    def call(self, layer: Any, *args: Any, **kwargs: Any) -> Any:
        """`layer(*args, **kwargs)`, with as much shared as that layer can."""
