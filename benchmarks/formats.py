"""Times reading a synthetic log in each format, at two sizes: `python -m benchmarks.formats`.

It prints the least CPU seconds of three runs, each of which opens the file and reads every column.
"""

import argparse
import pathlib
import tempfile
import time
from collections.abc import Callable

import numpy as np
import pandas as pd

from tfctr.io._open import open_source


def log(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    columns = {f"c{i}": np.char.add("v", rng.zipf(1.3, rows).astype(str)) for i in range(8)}
    columns |= {f"n{i}": rng.lognormal(size=rows).round(3) for i in range(4)}
    return pd.DataFrame({"label": rng.integers(2, size=rows), **columns})


def to_libffm(frame: pd.DataFrame, path: pathlib.Path) -> None:
    entries = {
        name: f"{i}:" + (cells + ":1" if name.startswith("c") else "0:" + cells.astype(str))
        for i, (name, cells) in enumerate(frame.drop(columns="label").items())
    }
    frame.assign(**entries).to_csv(path, sep=" ", header=False, index=False)


WRITERS: dict[str, Callable[[pd.DataFrame, pathlib.Path], object]] = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": pd.DataFrame.to_parquet,
    "csv.zip": lambda frame, path: frame.to_csv(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "orc": pd.DataFrame.to_orc,
    "feather": pd.DataFrame.to_feather,
    "ffm": to_libffm,
}


def seconds(path: pathlib.Path, rows: int) -> float:
    start = time.process_time()
    source = open_source(path)
    assert sum(map(len, source.read(source.column_names))) == rows
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[50_000, 500_000])
    parser.add_argument("--formats", nargs="+", choices=WRITERS, default=list(WRITERS))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for rows in args.rows:
            frame = log(rows)
            for suffix in args.formats:
                WRITERS[suffix](frame, path := pathlib.Path(folder, f"log.{suffix}"))
                print(f"{suffix:8} {rows:9,} rows {min(seconds(path, rows) for _ in range(3)):.3f}")


if __name__ == "__main__":
    main()
