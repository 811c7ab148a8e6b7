"""Every call that users make, on a log of your own: `python -m benchmarks.calls --help`."""

import argparse
import pathlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import keras

import tfctr
from benchmarks.race import peak_megabytes


def _timed(name: str, job: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    start = time.perf_counter()
    result = job(*args, **kwargs)
    print(f"| {name} | {time.perf_counter() - start:.2f} | {peak_megabytes():,.0f} |", flush=True)
    return result


def _command(*arguments: object) -> None:
    command = [sys.executable, "-m", "tfctr", *map(str, arguments)]
    _timed(f"`tfctr {arguments[0]}`", subprocess.run, command, check=True, capture_output=True)


def _calls(train: list[str], later: str, label: str, folder: pathlib.Path) -> None:
    spec = _timed("`FeatureSpec.infer`", tfctr.FeatureSpec.infer, train, label)
    _timed("`spec.dataset`", spec.dataset, train)
    model = _timed("`train`", tfctr.train, train, label, verbose=0)
    few = next(spec.open(later).read(spec.columns)).table[:3]
    _timed("`predict`", model.predict, later, verbose=0)
    _timed("`predict`, 3 rows", model.predict, few, verbose=0)
    report = _timed("`evaluate`", tfctr.evaluate, model, later)
    _timed("`explain.permutation_importance`", tfctr.explain.permutation_importance, model, later)
    _timed("`calibrate`", tfctr.calibrate, model, later)
    _timed("`save`", model.save, folder / "model.keras")
    _timed("`load_model`", keras.saving.load_model, folder / "model.keras")
    export = _timed("`export`", tfctr.export, model, folder / "export")
    scorer = _timed("`serving.load`", tfctr.serving.load, export)
    _timed("The export's `predict`", scorer.predict, later)
    _timed("The export's `predict`, 3 rows", scorer.predict, few)
    _timed("The export's `check`", scorer.check, later)
    _timed("`compare`, of the model and its export", tfctr.compare, model, scorer, later)
    _timed("`retrain`", tfctr.retrain, model, later, verbose=0)
    _command("--version")
    _command("predict", export, later, "--output", folder / "scores.csv")
    _command("evaluate", export, later)
    print(f"\n{report}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", nargs="+", help="the files to train on")
    parser.add_argument("--later", required=True, help="a file to score and to retrain on")
    parser.add_argument("--label", default="label")
    args = parser.parse_args()
    print("| Call | Seconds | Peak MB so far |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        _calls(args.train, args.later, args.label, pathlib.Path(folder))


if __name__ == "__main__":
    main()
