"""The real data sets and their splits. `docs/benchmarks.md` says where they come from."""

import pathlib
from typing import NamedTuple

import numpy as np
import pyarrow as pa

import tfctr

SMALL = ("coupon", "adult", "hotel", "diabetes", "criteo", "avazu")
LARGE = ("kuairand", "frappe", "ml1m", "flights")

_LABELS = {"avazu": "click", "coupon": "Y", "kuairand": "is_click"}
# Other outcomes of an impression, and a sequence, which trees cannot take.
_NO_FEATURES = {"kuairand": ["long_view", "is_like", "history"]}


class Split(NamedTuple):
    train: pa.Table
    valid: pa.Table
    test: pa.Table
    label: str

    def labels(self, rows: pa.Table) -> np.ndarray:
        return rows[self.label].cast(pa.int8()).to_numpy()


def load(name: str, folders: list[pathlib.Path], seed: int) -> Split:
    """A large set in its fixed split, or a small sample in the random split that `seed` picks."""
    if name == "planted":
        return planted(seed)[0]
    if name == "demo":
        rows = tfctr.datasets.synthetic_clicks(100_000)
        return Split(rows[:72_000], rows[72_000:86_000], rows[86_000:], "click")
    label = _LABELS.get(name, "label")
    if name not in SMALL:
        files = [_find(folders, f"{name}/{part}.csv") for part in ("train", "valid", "test")]
        train, valid, test = (
            _read(tfctr.io.CSV(file)).drop_columns(_NO_FEATURES.get(name, [])) for file in files
        )
        return Split(train, valid, test, label)
    if name == "criteo":
        rows = _read(tfctr.datasets.criteo(_find(folders, "criteo.tsv.gz")).source)
    else:
        rows = _read(tfctr.io.CSV(_find(folders, f"{name}.csv.gz")))
    u = np.random.default_rng(seed).random(len(rows))
    valid = rows.filter((u >= 0.8) & (u < 0.9))
    return Split(rows.filter(u < 0.8), valid, rows.filter(u >= 0.9), label)


def planted(seed: int) -> tuple[Split, np.ndarray]:
    """A synthetic label, a random function of two fields among eight, and its test logits."""
    rng = np.random.default_rng(seed)
    sizes = [150, 150, 10, 50, 100, 150, 300, 1000]
    columns = {f"f{i}": rng.integers(size, size=360_000) for i, size in enumerate(sizes)}
    logits = rng.normal(0, 2, (150, 150))[columns["f0"], columns["f1"]]
    rows = pa.table({**columns, "label": rng.logistic(size=len(logits)) < logits})
    return Split(rows[:300_000], rows[300_000:330_000], rows[330_000:], "label"), logits[330_000:]


def _find(folders: list[pathlib.Path], file: str) -> pathlib.Path:
    for folder in folders:
        if (folder / file).exists():
            return folder / file
    raise FileNotFoundError(f"{file} is in none of {[str(folder) for folder in folders]}.")


def _read(source: tfctr.io.Source) -> pa.Table:
    return pa.concat_tables(block.table for block in source.read(source.column_names))
