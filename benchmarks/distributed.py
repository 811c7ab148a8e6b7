"""Workers on loopback, with a core each and XLA off: `python -m benchmarks.distributed`. Linux."""

import json
import os
import pathlib
import statistics
import subprocess
import sys
import time
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from benchmarks import ours, steps, workload
from tests.helpers import free_ports

_STEPS, _WARM_UP = 20, 4

# The model, the scale of its table, workers, replicas on each, and rows for each replica.
_RUNS = [
    ("dcn_v2", 1, 1, 1, 1024),
    ("dcn_v2", 1, 2, 1, 1024),
    ("dcn_v2", 10, 2, 1, 1024),
    ("memonet", 1, 2, 1, 512),
    ("memonet", 1, 1, 2, 512),
]


def _train(name: str, scale: int, workers: int, replicas: int, rows: int) -> list[float]:
    """Returns the seconds of a step, and the bytes that crossed loopback in it."""
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(
        cpu, [tf.config.LogicalDeviceConfiguration()] * replicas
    )
    strategy = tf.distribute.get_strategy()
    if workers > 1:
        strategy = tf.distribute.MultiWorkerMirroredStrategy()
    elif replicas > 1:
        strategy = tf.distribute.MirroredStrategy([f"CPU:{i}" for i in range(replicas)])
    batch_size = rows * workers * replicas
    log, spec = steps.hashed_log(_STEPS * batch_size, scale)
    with strategy.scope():
        model = getattr(ours, name)(spec)
        model.compile(jit_compile=False)

    marks = []

    def mark(batch: int, logs: Any) -> None:
        sent = pathlib.Path("/sys/class/net/lo/statistics/tx_bytes").read_text()
        marks.append((time.perf_counter(), int(sent)))

    clock = keras.callbacks.LambdaCallback(on_train_batch_end=mark)
    model.fit(spec.dataset(log, batch_size), callbacks=[clock], verbose=0)
    return [statistics.median(x) for x in np.diff(marks[_WARM_UP:], axis=0).T]


def _launch(run: tuple[str, int, int, int, int]) -> list[float]:
    _, _, workers, replicas, _ = run
    cluster = {"worker": [f"127.0.0.1:{port}" for port in free_ports(workers)]}
    processes = []
    for i in range(workers):
        config = {"cluster": cluster, "task": {"type": "worker", "index": i}}
        cores = f"{i * replicas}-{(i + 1) * replicas - 1}"
        command = ["taskset", "-c", cores, sys.executable, "-m", __spec__.name, json.dumps(run)]
        environment = {**os.environ, "TF_CONFIG": json.dumps(config)}
        processes.append(subprocess.Popen(command, env=environment, stdout=subprocess.PIPE))
    outputs = [process.communicate()[0] for process in processes]
    return json.loads(outputs[0])


def main() -> None:
    print(
        "| Model | Table rows | Workers × replicas | Batch | Step, ms | Rows a second | MB a step |"
    )
    print("|" + " --- |" * 7)
    for run in _RUNS:
        name, scale, workers, replicas, rows = run
        (seconds, sent), batch_size = _launch(run), workers * replicas * rows
        shape = f"{sum(workload.sizes(scale)) / 1e6:.0f}M | {workers} × {replicas} | {batch_size:,}"
        figures = f"{seconds * 1e3:.0f} | {batch_size / seconds:,.0f} | {sent / 1e6:.1f}"
        print(f"| {name} | {shape} | {figures} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(_train(*json.loads(sys.argv[1]))))
    else:
        main()
