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

import tfctr
from benchmarks import ours, steps, workload
from tests.helpers import free_ports

_STEPS, _WARM_UP, _ROUNDS, _SEEDS = 40, 4, 5, 4

# Workers, replicas on each, the model, the scale of its table, and rows for each replica.
_RUNS = [
    (1, 1, "dcn_v2", 1, 1024),
    (2, 1, "dcn_v2", 1, 1024),
    (2, 1, "dcn_v2", 10, 1024),
    (2, 1, "memonet", 1, 512),
    (1, 2, "memonet", 1, 512),
]


def _step(strategy: tf.distribute.Strategy, name: str, scale: int, rows: int) -> list[float]:
    """Returns the seconds of a step, and the bytes that crossed loopback in it."""
    batch_size = rows * strategy.num_replicas_in_sync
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


def _aucs(strategy: tf.distribute.Strategy) -> list[float]:
    """Returns the default DCN-V2's AUC on held-out synthetic rows, for each seed."""
    train, valid = tfctr.split(tfctr.datasets.synthetic_clicks(100_000), 0.2)
    spec, aucs = tfctr.FeatureSpec.infer(train, "click"), []
    for seed in range(_SEEDS):
        keras.utils.set_random_seed(seed)
        with strategy.scope():
            model = tfctr.models.DCNv2(spec, counts=False)
        model.fit(spec.dataset(train, 1024, shuffle=True, seed=seed), epochs=3, verbose=0)
        aucs.append(tfctr.evaluate(model, valid).auc)
    return aucs


def _strategy(workers: int, replicas: int) -> tf.distribute.Strategy:
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(
        cpu, [tf.config.LogicalDeviceConfiguration()] * replicas
    )
    if workers > 1:
        return tf.distribute.MultiWorkerMirroredStrategy()
    if replicas > 1:
        return tf.distribute.MirroredStrategy([f"CPU:{i}" for i in range(replicas)])
    return tf.distribute.get_strategy()


def _launch(job: Any, workers: int, replicas: int, *arguments: Any) -> list[float]:
    """Runs a job on every worker, and returns the first one's result."""
    cluster = {"worker": [f"127.0.0.1:{port}" for port in free_ports(workers)]}
    call, processes = json.dumps([job.__name__, workers, replicas, *arguments]), []
    for i in range(workers):
        config = {"cluster": cluster, "task": {"type": "worker", "index": i}}
        cores = f"{i * replicas}-{(i + 1) * replicas - 1}"
        command = ["taskset", "-c", cores, sys.executable, "-m", __spec__.name, call]
        environment = {**os.environ, "TF_CONFIG": json.dumps(config)}
        processes.append(subprocess.Popen(command, env=environment, stdout=subprocess.PIPE))
    outputs = [process.communicate()[0] for process in processes]
    return json.loads(outputs[0])


def main() -> None:
    rounds = [[_launch(_step, *run) for run in _RUNS] for _ in range(_ROUNDS)]
    print(
        "| Model | Table rows | Workers × replicas | Batch | Step, ms | Rows a second | MB a step |"
    )
    print("|" + " --- |" * 7)
    for run, (seconds, sent) in zip(_RUNS, np.median(rounds, axis=0), strict=True):
        workers, replicas, name, scale, rows = run
        batch_size = workers * replicas * rows
        shape = f"{sum(workload.sizes(scale)) / 1e6:.0f}M | {workers} × {replicas} | {batch_size:,}"
        figures = f"{seconds * 1e3:.0f} | {batch_size / seconds:,.0f} | {sent / 1e6:.1f}"
        print(f"| {name} | {shape} | {figures} |")
    gains = " ".join(f"{2 * one[0] / two[0]:.2f}" for one, two, *_ in rounds)
    print(f"\nTwo workers against one, in each round: {gains}", flush=True)
    for workers in 1, 2:
        print(f"AUC of each seed on {workers}:", *(f"{x:.4f}" for x in _launch(_aucs, workers, 1)))


if __name__ == "__main__":
    if sys.argv[1:]:
        job, workers, replicas, *arguments = json.loads(sys.argv[1])
        print(json.dumps(globals()[job](_strategy(workers, replicas), *arguments)))
    else:
        main()
