"""Sequences, several labels and the newer interaction models, on one thread.

`python -m benchmarks.ranking_models --data FOLDER [PATTERN ...]`
"""

import argparse
import functools
import pathlib
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import tensorflow as tf

import tfctr
from benchmarks import rechub
from benchmarks.data import _find
from benchmarks.race import peak_megabytes
from tests import cpp_loader

_LABELS = {
    "kuairand": ["is_click", "long_view", "is_like"],
    "census": ["income_50k", "never_married"],
}


class Trial(NamedTuple):
    data: str
    model: str
    labels: Sequence[str] = ("label",)
    exclude: Sequence[str] = ()
    options: Mapping[str, Any] = {}
    tuned: bool = False  # Batches of 4,096, and the rate is cut when the validation AUC stalls.


_PLAIN = {"counts": False, "batch_norm": True, "averaging": 0}
# The authors' settings, but FinalMLP's width and averaging were chosen on validation rows.
_FINAL_MLP = {"embedding_dim": 24, "averaging": 1, "embedding_l2": 0.025, "dropout": 0.4}
_STREAMS = {
    "hidden_units": [400],
    "second_units": [100],
    "contexts": ["user", "item"],
    "num_heads": 5,
}
_QNN = {"embedding_l2": 0.005, "dropout": 0.1, "num_terms": 4}

TRIALS = {
    **{f"beauty {model}": Trial("beauty", model) for model in ("DIN", "BST", "DCNv2")},
    **{
        f"kuairand history {model}": Trial("kuairand", model, ["is_click"])
        for model in ("DIN", "BST", "DCNv2", "train")
    },
    **{
        f"{name} {model} {' '.join(own)}": Trial(
            name, model, own, ["history"] * (name == "kuairand")
        )
        for name, labels in _LABELS.items()
        for model, own in [("MMoE", labels), ("PLE", labels), *(("DCNv2", [x]) for x in labels)]
    },
    "frappe FinalMLP": Trial(
        "frappe", "FinalMLP", options=_PLAIN | _FINAL_MLP | _STREAMS, tuned=True
    ),
    "ml1m QNN": Trial("ml1m", "QNN", options=_PLAIN | _QNN, tuned=True),
}


def accuracy(trial: Trial, folders: list[pathlib.Path], seed: int) -> str:
    """Stops on the validation rows, and then reads the test rows."""
    if trial.data == "census":
        rows = pd.read_csv(_find(folders, "census.csv.gz"), keep_default_na=False)
        u = np.random.default_rng(seed).random(len(rows))
        split = [rows[u < 0.8], rows[(u >= 0.8) & (u < 0.9)], rows[u >= 0.9]]
    else:
        split = [_find(folders, f"{trial.data}/{x}.csv") for x in ("train", "valid", "test")]
    train, valid, test = split
    outcomes = [name for name in _LABELS.get(trial.data, ()) if name not in trial.labels]
    exclude, start = [*outcomes, *trial.exclude], time.process_time()
    if trial.model == "train":
        model = tfctr.train([train, valid], trial.labels, exclude=exclude, seed=seed, verbose=0)
    else:
        keras.utils.set_random_seed(seed)
        spec = tfctr.FeatureSpec.infer(train, trial.labels, exclude=exclude)
        model = _fit(trial, spec, train, valid)
    seconds, reports = time.process_time() - start, tfctr.evaluate(model, test)
    reports = reports.values() if isinstance(reports, dict) else [reports]
    return f"test AUC {', '.join(f'{report.auc:.4f}' for report in reports)}; {seconds:.0f} s"


def _fit(trial: Trial, spec: tfctr.FeatureSpec, train: Any, valid: Any) -> keras.Model:
    model = getattr(tfctr.models, trial.model)(spec, **trial.options)
    callbacks = [keras.callbacks.EarlyStopping(patience=1, restore_best_weights=True)]
    if trial.tuned:
        auc = {"monitor": "val_auc", "mode": "max", "min_delta": 2e-5}
        callbacks = [
            keras.callbacks.ReduceLROnPlateau(patience=1, min_lr=1e-6, **auc),
            keras.callbacks.EarlyStopping(patience=3, restore_best_weights=True, **auc),
        ]
    size = 4096 if trial.tuned else None
    model.fit(
        train, validation_data=valid, batch_size=size, epochs=40, callbacks=callbacks, verbose=0
    )
    return model


def _synthetic(name: str, rows: int) -> tuple[dict[str, Any], keras.Model]:
    """A log, and a model of the size that `benchmarks.rechub` times."""
    rng = np.random.default_rng(0)
    log: dict[str, Any] = {f"f{i}": rng.integers(n, size=rows) for i, n in enumerate(rechub.SIZES)}
    features = [
        tfctr.Categorical(k, hash_buckets=n) for k, n in zip(log, rechub.SIZES, strict=True)
    ]
    labels, options = ["a"], {"hidden_units": rechub.DIN_UNITS}
    if name == "DIN":
        pasts = rng.integers(rechub.SIZES[0], size=(rows, rechub.LENGTH)).astype(str)
        log["history"] = np.array(list(map("|".join, pasts)), object)
        features.append(tfctr.Sequence("history", share="f0", max_length=rechub.LENGTH))
        options["attention_units"] = rechub.ATTENTION_UNITS
    else:
        labels = list("abc")
        options = {"hidden_units": rechub.EXPERT_UNITS, "tower_units": rechub.TOWER_UNITS}
    log |= {label: rng.integers(2, size=rows) for label in labels}
    spec = tfctr.FeatureSpec(features, labels).adapt(log)
    same = {"embedding_dim": rechub.WIDTH, "counts": False, "batch_norm": True, "dropout": 0}
    return log, getattr(tfctr.models, name)(spec, **same, **options)


def step(name: str) -> str:
    log, model = _synthetic(name, 40 * rechub.BATCH)
    ends: list[float] = []
    clock = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: ends.append(time.process_time())
    )
    model.fit(log, batch_size=rechub.BATCH, callbacks=[clock], verbose=0)
    return f"{1000 * statistics.median(np.diff(ends)):.1f} ms"


def rank() -> str:
    """One context and 500 candidates, in the C++ runtime that the server uses, in turns."""
    log, model = _synthetic("DIN", 500)
    columns, candidates = {k: log[k].astype(str) for k in model.spec.columns}, ["f0", "f1", "f2"]
    requests = {
        "rank": {k: x[None] if k in candidates else x[:1] for k, x in columns.items()},
        "serving_default": {k: x if k in candidates else x[[0] * 500] for k, x in columns.items()},
    }
    with tempfile.TemporaryDirectory() as folder:
        export = cpp_loader.Model(tfctr.export(model, folder, candidates=candidates))
        rounds = [[export.seconds(*request, 10) for request in requests.items()] for _ in range(9)]
    return "{:.2f} ms, and {:.2f} ms for tiled rows".format(*1000 * np.median(rounds, axis=0))


def history(rows: int) -> str:
    """A shuffled synthetic log of 100 rows a user, a fifth of them clicks."""
    rng, size = np.random.default_rng(0), 100_000
    limits = {"user": rows // 100, "item": 100_000, "step": 10**7, "draw": 5}
    with tempfile.TemporaryDirectory() as folder:
        for i in range(rows // size):
            part = {name: rng.integers(limit, size=size) for name, limit in limits.items()}
            pq.write_table(pa.table({**part, "click": part["draw"] == 0}), f"{folder}/{i}.parquet")
        start = time.process_time()
        log = tfctr.with_history(folder, user="user", item="item", time="step", where="click")
        made = time.process_time()
        for _ in log.read(["history"]):
            pass
    peak = peak_megabytes()
    return f"{made - start:.1f} s, {time.process_time() - made:.1f} s a pass; peak {peak:,.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", metavar="PATTERN", help="picks trials by name")
    parser.add_argument("--data", type=pathlib.Path, action="append", default=[])
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    jobs: dict[str, Callable[[], str]] = {
        **{f"with_history {n}M": functools.partial(history, n * 10**6) for n in (1, 10)},
        **{f"step {name}": functools.partial(step, name) for name in ("DIN", "MMoE")},
        "rank DIN": rank,
        **{
            f"{name}, seed {seed}": functools.partial(accuracy, trial, args.data, seed)
            for name, trial in TRIALS.items()
            for seed in range(args.seeds)
        },
    }
    for name, job in jobs.items():
        if re.search("|".join(args.patterns), name):
            print(f"{name}: {job()}", flush=True)


if __name__ == "__main__":
    main()
