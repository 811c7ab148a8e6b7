"""Contenders that time one training step of `model.fit`."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import tfctr
from benchmarks import baselines, workload

_SECONDS = 1.5


def hashed_log(rows: int, scale: int) -> tuple[dict[str, np.ndarray], tfctr.FeatureSpec]:
    """The workload, and a spec whose table has the workload's size."""
    log = {**workload.ids(rows, scale), "label": workload.labels(rows)}
    sizes = zip(workload.NAMES, workload.sizes(scale), strict=True)
    features = [tfctr.Categorical(name, hash_buckets=size) for name, size in sizes]
    return log, tfctr.FeatureSpec(features, label="label").adapt(log)


def of_tfctr(build: Callable[..., keras.Model], scale: int = 1, **options: Any) -> Callable:
    log, spec = hashed_log(workload.STEP_ROWS, scale)
    return _timer(build(spec, **options), spec.dataset(log, workload.BATCH))


def of_baseline(
    build: Callable[..., Any], xla: bool, scale: int = 1, policy: str = "float32", **options: Any
) -> Callable:
    keras.config.set_dtype_policy(policy)  # Each contender has a process of its own.
    ids = baselines.inputs()
    model = keras.Model(ids, build(ids, workload.sizes(scale), **options))
    return _stock_timer(model, workload.ids(workload.STEP_ROWS, scale), xla)


def _stock_timer(model: keras.Model, x: Any, xla: bool) -> Callable[[], float]:
    model.compile("adam", "binary_crossentropy", jit_compile=xla)
    y = workload.labels(workload.STEP_ROWS)[:, None].astype(np.float32)
    batches = tf.data.Dataset.from_tensor_slices((x, y)).batch(workload.BATCH).cache()
    options = tf.data.Options()
    options.autotune.enabled = False  # Its thread holds up the end of each round for seconds.
    return _timer(model, batches.with_options(options))


def _timer(model: keras.Model, batches: tf.data.Dataset) -> Callable[[], float]:
    list(batches)  # Fills a baseline's cache, so that it pays nothing for its input.

    def median_step() -> float:
        ends: list[float] = []

        def on_end(batch: int, logs: Any) -> None:
            ends.append(time.perf_counter())
            model.stop_training = len(ends) > 4 and ends[-1] - ends[0] > _SECONDS

        clock = keras.callbacks.LambdaCallback(on_train_batch_end=on_end)
        model.fit(batches, callbacks=[clock], shuffle=False, verbose=0)
        return statistics.median(np.diff(ends))

    median_step()
    return median_step
