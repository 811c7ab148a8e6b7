"""Untuned contenders on the same rows: `python -m benchmarks.boosting --data FOLDER`."""

import argparse
import functools
import itertools
import json
import pathlib
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.metrics import log_loss, roc_auc_score

import tfctr
from benchmarks import data, trees, untuned

Result = dict[str, Any]

CONTENDERS: dict[str, Callable[[str, data.Split, int], trees.Scorer]] = {
    "CatBoost": trees.fit_catboost,
    "LightGBM": trees.fit_lightgbm,
    "train": untuned.train,
    "DCNv2": functools.partial(untuned.fit, tfctr.models.DCNv2),
    "MemoNet": functools.partial(untuned.fit, tfctr.models.MemoNet),
}
_SEEDS = 0, 1, 2


def run(name: str, seed: int, contender: str, folders: list[pathlib.Path]) -> Result:
    """Trains one contender. Its seconds are CPU time, from rows in memory to a fitted model."""
    split = data.load(name, folders, seed)
    start = time.process_time()
    score = CONTENDERS[contender](name, split, seed)
    seconds = time.process_time() - start
    test = _figures(split.labels(split.test), score(split.test))
    return {"set": name, "seed": seed, "contender": contender, "seconds": seconds, "test": test}


def _figures(labels: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    return {
        "auc": roc_auc_score(labels, scores),
        "log_loss": log_loss(labels, scores),
        "calibration": float(scores.mean() / labels.mean()),
    }


def _read(path: pathlib.Path | None) -> dict[tuple[str, int, str], Result]:
    lines = path.read_text().splitlines() if path and path.exists() else []
    return {(r["set"], r["seed"], r["contender"]): r for r in map(json.loads, lines)}


def _row(results: Sequence[Result]) -> str:
    auc, loss, calibration = np.mean([list(r["test"].values()) for r in results], axis=0)
    seconds = np.mean([r["seconds"] for r in results])
    names = f"| {results[0]['set']} | {results[0]['contender']} "
    return f"{names}| {auc:.4f} | {loss:.4f} | {calibration:.3f} | {seconds:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=pathlib.Path, action="append", required=True)
    sets = data.SMALL + data.LARGE
    parser.add_argument("--sets", nargs="+", choices=sets, default=sets)
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--seeds", nargs="+", type=int, default=_SEEDS, help="of the small sets")
    parser.add_argument("--results", type=pathlib.Path, help="keeps runs, so as not to repeat them")
    args = parser.parse_args()
    untuned.use_one_thread()

    def result(name: str, seed: int, contender: str) -> Result:
        if kept := _read(args.results).get((name, seed, contender)):
            return kept
        new = run(name, seed, contender, args.data)
        if args.results:
            with args.results.open("a") as file:
                file.write(json.dumps(new) + "\n")
        return new

    print("| Set | Contender | AUC | Log loss | Calibration | CPU seconds |\n" + "| --- " * 6 + "|")
    for name, contender in itertools.product(args.sets, args.contenders):
        seeds = args.seeds if name in data.SMALL else [0]
        print(_row([result(name, seed, contender) for seed in seeds]), flush=True)


if __name__ == "__main__":
    main()
