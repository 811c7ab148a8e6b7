"""Retraining day by day on KuaiRand: `python -m benchmarks.retraining --data FOLDER`.

Each model is judged on the day after its last. A fifth of the users are kept out of the later days,
and are judged apart. Seconds are CPU time on one thread.
"""

import argparse
import pathlib
import time
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.metrics import roc_auc_score

import tfctr
from benchmarks import data, untuned

_LABEL = "is_click"
_BEIJING = 8 * 3_600_000  # The log's days end at its midnight.


def by_day(folders: list[pathlib.Path]) -> list[pd.DataFrame]:
    log = pa.concat_tables(data.load("kuairand", folders, seed=0)[:3]).to_pandas()
    day = (log.time_ms.astype(np.int64) + _BEIJING) // 86_400_000
    return [rows for _, rows in log.groupby(day) if len(rows) > 1000]


def grow_and_fit(model: keras.Model, today: pd.DataFrame) -> keras.Model:
    model = tfctr.grow(model, model.spec.extended(today))
    model.fit(today, verbose=0)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=pathlib.Path, action="append", required=True)
    parser.add_argument("--days", type=int, default=5, help="how many are retrained on")
    parser.add_argument("--scratch-every", type=int, default=1, metavar="DAYS")
    args = parser.parse_args()
    untuned.use_one_thread()
    days = by_day(args.data)
    first = len(days) - 1 - args.days
    is_absent = [rows.user_id.astype(int) % 5 == 0 for rows in days]
    absent = pd.concat([rows[x] for rows, x in zip(days[first:], is_absent[first:], strict=True)])
    days[first:] = [rows[~x] for rows, x in zip(days[first:], is_absent[first:], strict=True)]

    start = tfctr.train(days[:first], _LABEL, verbose=0)
    ways: dict[str, Callable[[Any, int], Any]] = {
        "stale": lambda model, i: model,
        "grow and fit": lambda model, i: grow_and_fit(model, days[i]),
        "retrain": lambda model, i: tfctr.retrain(model, days[i], verbose=0),
        "with replay": lambda model, i: tfctr.retrain(model, days[i], replay=days[:i], verbose=0),
        "from scratch": lambda model, i: tfctr.train(days[: i + 1], _LABEL, verbose=0),
    }
    models = dict.fromkeys(ways, start)
    print("| Day | Way | Next day | Absent users | Seconds | Drifted |\n" + "| --- " * 6 + "|")
    for i in range(first, len(days) - 1):
        for name, way in ways.items():
            if name == "from scratch" and (len(days) - 2 - i) % args.scratch_every:
                continue
            began = time.process_time()
            model = models[name] = way(models[name], i)
            seconds = time.process_time() - began
            aucs = " | ".join(f"{_auc(model, rows):.4f}" for rows in (days[i + 1], absent))
            drifted = ", ".join(model.spec.check(days[i + 1]).drifted)
            print(f"| {i + 1} | {name} | {aucs} | {seconds:.0f} | {drifted} |", flush=True)


def _auc(model: keras.Model, rows: pd.DataFrame) -> float:
    (batch,) = model.spec.dataset(rows, len(rows), labels=False)
    return roc_auc_score(rows[_LABEL].astype(int), model(batch))


if __name__ == "__main__":
    main()
