"""XLA for the few training kernels that are slow without it, whatever the model's own setting."""

import functools
import weakref
from collections.abc import Callable
from typing import Any

import tensorflow as tf


class Compiled:
    """A function that graphs run under XLA. Call it in training only: a stock server cannot.

    A bare `tf.function` among a layer's attributes would be written into its SavedModels.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._eager = function
        # TensorFlow counts retracings by code object, and without the partial it would blame the
        # first traces of a fifth model on the first one.
        call = functools.partial(lambda *args: function(*args))
        self._function = tf.function(call, jit_compile=True, autograph=False, reduce_retracing=True)

    def __call__(self, *args: Any) -> Any:
        return (self._eager if tf.executing_eagerly() else self._function)(*args)


def custom_gradient(
    function: Callable[..., tuple[tf.Tensor, Callable]],
) -> Callable[..., tf.Tensor]:
    """As `tf.custom_gradient`, but the gradient's function goes with its graph.

    TensorFlow registers it for good. It would keep that graph, and so all of a model's weights.
    """

    def weakly(*args: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        result, gradient = function(*args)
        if tf.executing_eagerly():
            return result, gradient
        result.graph.add_to_collection("tfctr_gradients", gradient)
        proxy = weakref.proxy(gradient)
        return result, lambda upstream: proxy(upstream)

    return tf.custom_gradient(weakly)


class Fused:
    """The same for a function and its dense gradient, which only its first argument gets."""

    def __init__(self, function: Callable[..., tf.Tensor]) -> None:
        def gradient(upstream: tf.Tensor, x: tf.Tensor, *others: tf.Tensor) -> tf.Tensor:
            with tf.GradientTape(watch_accessed_variables=False) as tape:
                tape.watch(x)
                y = function(x, *others)
            return tf.convert_to_tensor(tape.gradient(y, x, upstream))

        self._forward, self._backward = Compiled(function), Compiled(gradient)

    def __call__(self, x: tf.Tensor, *others: tf.Tensor) -> tf.Tensor:
        def with_gradient(x: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
            return self._forward(x, *others), lambda dy: self._backward(dy, x, *others)

        return custom_gradient(with_gradient)(x)


class Gather:
    """`tf.gather` from a Keras variable, twice as fast, with the same sparse gradient."""

    def __init__(self, variable: Any) -> None:
        self._variable = variable
        self._gather = Compiled(lambda ids: tf.gather(variable.value, ids))

    def __call__(self, ids: tf.Tensor) -> tf.Tensor:
        rows, shape = tf.stop_gradient(self._gather(ids)), list(self._variable.shape)

        def gradient(upstream: tf.Tensor) -> tf.IndexedSlices:
            values = tf.reshape(upstream, [-1, *shape[1:]])
            return tf.IndexedSlices(values, tf.reshape(ids, [-1]), tf.constant(shape))

        # Given the variable itself, `custom_gradient` would read all of it.
        return custom_gradient(lambda handle: (rows, gradient))(self._variable.value.handle)
