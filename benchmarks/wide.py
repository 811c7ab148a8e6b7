"""Every model and every stage at its defaults, and other shapes: `python -m benchmarks.wide`."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

import tfctr
from benchmarks import workload

_ROWS = 10_000


class _Clock(keras.callbacks.Callback):
    def on_train_begin(self, logs: Any = None) -> None:
        self.ends: list[list[float]] = []

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.ends.append([])

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.ends[-1].append(time.perf_counter())

    @property
    def step(self) -> float:
        return statistics.median(np.diff(self.ends[-1]))


_MODELS = [name for name in tfctr.models.__all__ if name not in ("BST", "DIN", "ESMM")]


def _log(rows: int, fields: int) -> tuple[dict[str, np.ndarray], tfctr.FeatureSpec]:
    rng, sizes = np.random.default_rng(0), np.resize(workload.SIZES[::-1], fields)
    log = {f"f{i}": (size ** rng.random(rows)).astype(int) for i, size in enumerate(sizes)}
    spec = tfctr.FeatureSpec(map(tfctr.Categorical, log), "label")
    log["label"] = workload.labels(rows)
    return log, spec.adapt(log)


def _seconds(job: Callable[..., object], *args: Any, **kwargs: Any) -> float:
    start = time.perf_counter()
    job(*args, **kwargs)
    return time.perf_counter() - start


def _stages(name: str, folder: str) -> list[float]:
    log, spec = _log(_ROWS, 39)
    batches, clock, start = spec.dataset(log, 1024, shuffle=True), _Clock(), time.perf_counter()
    model = getattr(tfctr.models, name)(spec)
    model.fit(batches, epochs=2, callbacks=[clock], verbose=0)
    first, second = clock.ends
    return [
        first[0] - start,
        first[-1] - start,
        clock.step,
        second[-1] - second[-2],
        second[0] - first[-1] - clock.step,
        _seconds(model.predict, spec.dataset(log), verbose=0),
        _seconds(model.evaluate, spec.dataset(log), verbose=0),
        _seconds(model.save, f"{folder}/model.keras"),
        _seconds(tfctr.export, model, folder),
    ]


def _shape(name: str, fields: int, batch_size: int) -> list[float]:
    log, spec = _log(batch_size * max(5, 16_384 // batch_size), fields)
    model, clock = getattr(tfctr.models, name)(spec), _Clock()
    model.fit(spec.dataset(log, batch_size), callbacks=[clock], verbose=0)
    return [clock.ends[0][1] - clock.ends[0][0], clock.step * 1e3, clock.step / batch_size * 1e6]


def _widths(name: str) -> list[float]:
    narrow, wide = (_shape(name, fields, 1024)[-1] for fields in (39, 200))
    return [narrow, wide, wide / narrow]


def _table(header: str, rows: Any) -> None:
    print(f"\n| {header} |\n|{' --- |' * (header.count('|') + 1)}")
    for name, figures in rows:
        print(f"| {name} | {' | '.join(f'{x:.3g}' if x < 100 else f'{x:,.0f}' for x in figures)} |")


def main() -> None:
    imports = [
        (name, [_seconds(subprocess.run, [sys.executable, "-c", f"import {name}"], check=True)])
        for name in ("keras", "tfctr")
    ]
    _table("Import | s", imports)
    with tempfile.TemporaryDirectory() as folder:
        _table(
            "Seconds | To the first step | First epoch | Step | Short last step | Between epochs"
            " | `predict` | `evaluate` | `save` | `export`",
            ((name, _stages(name, folder)) for name in _MODELS),
        )
    _table("A row, µs | 39 fields | 200 fields | Ratio", ((x, _widths(x)) for x in _MODELS))
    shapes = [(5, 1024), (39, 64), (39, 16_384)]
    _table(
        "Model, fields, batch | Compiling, s | Step, ms | Row, µs",
        (
            (f"{name}, {fields}, {size:,}", _shape(name, fields, size))
            for name in ("DCNv2", "MemoNet")
            for fields, size in shapes
        ),
    )


if __name__ == "__main__":
    main()
