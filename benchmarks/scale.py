"""Long logs and large or small exports: `python -m benchmarks.scale JOB`."""

import argparse
import functools
import pathlib
import tempfile
import time
from collections.abc import Callable

import keras
import numpy as np
import pyarrow as pa
import pyarrow.csv
from sklearn.metrics import roc_auc_score

import tfctr
from benchmarks import data, workload
from benchmarks.race import race
from tests import cpp_loader

_PART = 500_000


def memory(folder: pathlib.Path, args: argparse.Namespace) -> None:
    """`infer` and a shuffled pass, on a synthetic log with a unique id and a time in every row."""
    print("| Rows | Seconds | Peak MB |\n| --- | --- | --- |")
    for rows in 1_000_000, 10_000_000:
        _write_log(path := folder / "log.csv", rows)
        seconds, peak = race({"": functools.partial(_infer_and_pass, path)}, rounds=1)[""]
        print(f"| {rows:,} | {seconds:.0f} | {peak:,.0f} |", flush=True)


def _write_log(path: pathlib.Path, rows: int) -> None:
    log = tfctr.datasets.synthetic_clicks(_PART)
    items = workload.table(_PART)["f15"]
    with path.open("wb") as file:
        for start in range(0, rows, _PART):
            numbers = np.arange(start, start + _PART)
            part = log.append_column("id", pa.array(np.char.add("r", numbers.astype(str))))
            part = part.append_column("time", pa.array(1_714_521_600 + numbers // 10))
            options = pyarrow.csv.WriteOptions(include_header=not start)
            pyarrow.csv.write_csv(part.append_column("item", items), file, options)


def _infer_and_pass(path: pathlib.Path) -> Callable[[], float]:
    def job() -> float:
        start = time.perf_counter()
        batches = tfctr.FeatureSpec.infer(path, "click").dataset(path, shuffle=True)
        assert sum(1 for _ in batches) == len(batches)
        return time.perf_counter() - start

    return job


def large_export(folder: pathlib.Path, args: argparse.Namespace) -> None:
    """A vocabulary of 10M values and a codebook of 2.2 GB, into the C++ loader."""
    log = {"id": np.arange(10_000_000), "other": np.arange(10_000_000) % 3}
    features = [tfctr.Categorical(name, min_count=1, max_values=10_000_000) for name in log]
    spec = tfctr.FeatureSpec(features).adapt(log)
    model = tfctr.models.MemoNet(
        spec, counts=False, embedding_dim=4, hcnet=tfctr.layers.HCNet(2**26 + 2**21, 8)
    )
    start = time.perf_counter()
    path = tfctr.export(model, folder)
    seconds, rows = time.perf_counter() - start, {name: x[::9973] for name, x in log.items()}
    error = (
        cpp_loader.score_rows(path, spec, rows) - model.predict(spec.dataset(rows), verbose=0)[:, 0]
    )
    print(f"{_bytes(path) / 1e9:.2f} GB in {seconds:.0f} s; scores within {abs(error).max():.0e}")


def table_types(folder: pathlib.Path, args: argparse.Namespace) -> None:
    """MemoNet without counts on Frappe, exported with each type of table."""
    keras.utils.set_random_seed(0)
    split = data.load("frappe", args.data, seed=0)
    spec = tfctr.FeatureSpec.infer(split.train, split.label)
    model = tfctr.models.MemoNet(spec, counts=False)
    model.fit(spec.dataset(split.train, shuffle=True), epochs=3, verbose=0)
    print("| Tables | Whole export, MB | Test AUC |\n| --- | --- | --- |")
    for dtype in "float32", "float16", "int8":
        path = tfctr.export(model, folder, table_dtype=dtype)
        auc = roc_auc_score(split.labels(split.test), tfctr.serving.load(path).predict(split.test))
        print(f"| {dtype} | {_bytes(path) / 1e6:.2f} | {auc:.5f} |")


def _bytes(folder: str) -> int:
    return sum(path.stat().st_size for path in pathlib.Path(folder).rglob("*") if path.is_file())


def main() -> None:
    jobs = {"memory": memory, "large-export": large_export, "table-types": table_types}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--data", type=pathlib.Path, action="append", default=[])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        jobs[args.job](pathlib.Path(folder), args)


if __name__ == "__main__":
    main()
