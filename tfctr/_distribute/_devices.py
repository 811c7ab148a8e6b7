"""Chooses the devices to train on."""

import functools
import os
import shutil

import tensorflow as tf

from tfctr._utils import _cluster


@functools.cache  # The collectives of two strategies in one process would get each other's keys.
def use_all() -> tuple[tf.distribute.Strategy, str]:
    """A strategy for every GPU of every worker, and a sentence that says which those are.

    Workers must find each other before TensorFlow does anything else, so call this first.
    """
    workers = _cluster.num_workers()
    strategy = tf.distribute.MultiWorkerMirroredStrategy() if workers > 1 else None
    gpus = tf.config.list_logical_devices("GPU")
    names = [device.name for device in gpus or tf.config.list_logical_devices("CPU")]
    if strategy:
        names = list(strategy.extended.worker_devices)
    elif len(names) > 1:
        strategy = tf.distribute.MirroredStrategy(names)
    text = f"Devices: {', '.join(name.rpartition('device:')[2] for name in names)}"
    text += f", on this one of {workers} workers." if workers > 1 else "."
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if not gpus and not hidden and shutil.which("nvidia-smi"):
        text += (
            " There is an NVIDIA driver, but TensorFlow can use no GPU. Its CUDA libraries come "
            "with: pip install 'tfctr[cuda]'"
        )
    return strategy or tf.distribute.get_strategy(), text
