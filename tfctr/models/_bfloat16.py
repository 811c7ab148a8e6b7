"""Training steps whose matrix products are in bfloat16, where the hardware multiplies it."""

import functools
import math
import os
import pathlib
import re
from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfctr import layers

# Below this many weights in matrices, the casts and the loss of XLA cost more than is gained.
MIN_WEIGHTS = 400_000

_PRODUCTS = keras.layers.Dense, layers.CrossLayerV2
_BETWEEN = (
    keras.layers.Activation,
    keras.layers.Concatenate,
    keras.layers.Dropout,
    keras.layers.Flatten,
)
_POLICIES = tuple(map(keras.dtype_policies.get, ("mixed_bfloat16", "float32")))


@functools.cache
def native_device() -> str | None:
    """`"GPU"` or `"CPU"`, if the devices that train have instructions for bfloat16."""
    if gpus := tf.config.get_visible_devices("GPU"):
        details = map(tf.config.experimental.get_device_details, gpus)
        return (
            "GPU" if all(x.get("compute_capability", (0, 0)) >= (8, 0) for x in details) else None
        )
    cpu = pathlib.Path("/proc/cpuinfo")
    if os.environ.get("TF_ENABLE_ONEDNN_OPTS") in ("0", "false") or not cpu.exists():
        return None
    return "CPU" if re.search(r"\b(avx512|amx)_bf16\b", cpu.read_text()) else None


def layers_to_cast(model: keras.Model) -> list[keras.layers.Layer]:
    """The layers with large products, and those between them. A logit stays in float32."""
    chosen = [
        layer
        for layer in model.layers
        if isinstance(layer, (*_PRODUCTS, *_BETWEEN, layers.HCNet))
        and getattr(layer, "units", 2) > 1
    ]
    matrices = (w for layer in chosen for w in layer.weights if w.ndim > 1 and w.name != "table")
    is_large = sum(math.prod(w.shape) for w in matrices) >= MIN_WEIGHTS
    return chosen if is_large and all(x.compute_dtype == "float32" for x in chosen) else []


def in_bfloat16(
    step: Callable[[Any], Any], chosen: Sequence[keras.layers.Layer]
) -> Callable[..., Any]:
    """Between steps, as for validation, callbacks and saving, the layers are as they were."""

    def switch(policy: keras.DTypePolicy) -> None:
        for layer in chosen:
            if isinstance(layer, layers.HCNet):  # Its lookups and sums are faster in float32.
                layer.shrink_dtype = policy.compute_dtype
            else:
                layer.dtype_policy = policy

    def run(batches: Any) -> Any:
        switch(_POLICIES[0])
        try:
            return step(batches)
        finally:
            switch(_POLICIES[1])

    return run
