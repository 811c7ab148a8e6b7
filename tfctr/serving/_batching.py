"""Runs an export's network on other batches than those of its requests: merged, or padded."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from tfctr._utils import _checks
from tfctr.features import FeatureSpec

Tensors = Mapping[str, tf.Tensor]
Network = Callable[[Tensors], Tensors]

# With no time-out a lone request never waits. Requests are merged while the threads are busy.
_DEFAULTS = {
    "num_batch_threads": 2,
    "max_batch_size": 1024,
    "batch_timeout_micros": 0,
    "max_enqueued_batches": 10_000,
}


def parameters(batching: bool | Mapping[str, int]) -> dict[str, int]:
    """Those of TensorFlow's batch function, or none for no batching."""
    if isinstance(batching, bool):
        return dict(_DEFAULTS) if batching else {}
    if not isinstance(batching, Mapping) or batching.keys() - _DEFAULTS.keys():
        raise _checks.invalid("batching", f"True, or a dict with any of {[*_DEFAULTS]}", batching)
    return {
        name: _checks.integer(name, value, minimum=min(_DEFAULTS[name], 1), maximum=2**31 - 1)
        for name, value in {**_DEFAULTS, **batching}.items()
    }


def merged(network: Network, spec: FeatureSpec, parameters: Mapping[str, int]) -> Network:
    """Lets concurrent requests share a run. They are numbers by now, so none can fail another.

    One that is empty, or larger than a batch, runs alone.
    """

    @tf.nondifferentiable_batch_function(**parameters, autograph=False)
    def together(ids: tf.Tensor, values: tf.Tensor, keys: tf.Tensor) -> Tensors:
        return network(spec.marked({"ids": ids, "values": values, "keys": keys}))

    @tf.function(input_signature=[spec.tensors], autograph=False)
    def request(batch: Tensors) -> Tensors:
        rows = tf.shape(batch["ids"])[0]
        scores = tf.cond(
            (rows > 0) & (rows <= parameters["max_batch_size"]),
            lambda: together(batch["ids"], batch["values"], batch["keys"]),
            lambda: network(batch),
        )
        return {name: tf.reshape(y, [-1]) for name, y in scores.items()}

    return request.get_concrete_function()


def padded(network: Any, sizes: Sequence[int]) -> Network:
    """Runs the smallest size that holds the batch, or the largest as often as it takes."""

    def request(batch: Tensors) -> Tensors:
        rows = tf.shape(batch["ids"])[0]
        size = tf.reduce_min(tf.where(tf.constant(sizes) >= rows, sizes, max(sizes)))
        places = tf.minimum(tf.range((rows + size - 1) // size * size), rows - 1)
        scores = tf.map_fn(
            tf.autograph.experimental.do_not_convert(
                lambda part: network({name: tf.gather(x, part) for name, x in batch.items()})
            ),
            tf.reshape(places, [-1, size]),
            fn_output_signature=dict.fromkeys(network.structured_outputs, tf.float32),
        )
        return {name: tf.reshape(y, [-1])[:rows] for name, y in scores.items()}

    return request
