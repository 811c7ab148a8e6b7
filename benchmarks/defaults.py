"""What the defaults add and cost: `python -m benchmarks.defaults CHECK SET... --data FOLDER`.

Every AUC here is that of the validation rows.
"""

import argparse
import pathlib
import statistics
import tempfile
from collections.abc import Iterator
from typing import Any
from unittest import mock

import keras

import tfctr
from benchmarks import data, untuned
from tests import cpp_loader
from tfctr.layers import _table

Figures = Iterator[tuple[str, str]]


def epochs(split: data.Split) -> Figures:
    """Five epochs with no callback."""
    for name in "DCNv2", "MemoNet":
        yield name, " ".join(f"{auc:.4f}" for auc in _aucs(name, split, epochs=5))


def penalty(split: data.Split) -> Figures:
    """The best of five epochs with the exact penalty, and with that of large tables."""
    for form, limit in {"exact": _table.SMALL_TABLE, "by lookup": 0}.items():
        with mock.patch.object(_table, "SMALL_TABLE", limit):
            yield form, f"{max(_aucs('MemoNet', split, epochs=5, counts=False)):.4f}"


def parts(split: data.Split) -> Figures:
    """The best of six epochs of one `CountNet`, without one part at a time."""
    fields = tfctr.FeatureSpec.infer(split.train, split.label).field_names
    for change, options in {
        "whole": {},
        "no averaging": {"averaging": 0},
        "no pairs or triples": {"count_options": {"combinations": [[name] for name in fields]}},
        "no counts": {"counts": False},
    }.items():
        yield change, f"{max(_aucs('CountNet', split, epochs=6, exact_keys=True, **options)):.4f}"


def precision(split: data.Split) -> Figures:
    """The best of three epochs of a DCN-V2 that is large enough for bfloat16, for two seeds."""
    for bfloat16 in True, False:
        options = {"hidden_units": [450] * 3, "counts": False, "bfloat16": bfloat16}
        aucs = (max(_aucs("DCNv2", split, epochs=3, seed=seed, **options)) for seed in (0, 1))
        yield "bfloat16" if bfloat16 else "float32", " ".join(f"{auc:.4f}" for auc in aucs)


def request(split: data.Split) -> Figures:
    """Milliseconds for 512 rows in the C++ loader, the median of seven rounds in turns."""
    trained = tfctr.train(split.train, split.label, epochs=1, verbose=0)
    plain = tfctr.models.DCNv2(tfctr.FeatureSpec.infer(split.train, split.label), counts=False)
    rows = cpp_loader.as_request(plain.spec, split.valid[:512])
    with tempfile.TemporaryDirectory() as folder:
        servers = [cpp_loader.Model(tfctr.export(model, folder)) for model in (trained, plain)]
        rounds = [[x.seconds("serving_default", rows, 20) for x in servers] for _ in range(7)]
    for name, seconds in zip(
        ("train", "DCNv2 without counts"), zip(*rounds, strict=True), strict=True
    ):
        yield name, f"{1000 * statistics.median(seconds):.1f}"


def _aucs(
    name: str,
    split: data.Split,
    epochs: int,
    exact_keys: bool = False,
    seed: int = 0,
    **options: Any,
) -> list[float]:
    keras.utils.set_random_seed(seed)
    spec = tfctr.FeatureSpec.infer(split.train, split.label, exact_keys=exact_keys)
    model = getattr(tfctr.models, name)(spec, **options)
    history = model.fit(split.train, validation_data=split.valid, epochs=epochs, verbose=0)
    return history.history["val_auc"]


def main() -> None:
    checks = {check.__name__: check for check in (epochs, penalty, parts, precision, request)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("sets", nargs="+", choices=(*data.SMALL, *data.LARGE, "demo"))
    parser.add_argument("--data", type=pathlib.Path, action="append", required=True)
    args = parser.parse_args()
    untuned.use_one_thread()
    for name in args.sets:
        for what, figure in checks[args.check](data.load(name, args.data, seed=0)):
            print(f"| {name} | {what} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
