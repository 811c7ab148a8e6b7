"""Do the whole job on a synthetic click log: read, train, export and score."""

import argparse
import pathlib
import tempfile

import keras
import pyarrow.csv

import tfctr
from tfctr._cli import _train

_ROWS = 80_000
_EPOCHS = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--export", metavar="DIR", help="keep the exported model there")


def run(args: argparse.Namespace) -> None:
    keras.utils.set_random_seed(0)
    with tempfile.TemporaryDirectory(prefix="tfctr-demo-") as folder:
        log = pathlib.Path(folder, "clicks.csv")
        pyarrow.csv.write_csv(tfctr.datasets.synthetic_clicks(_ROWS), log)
        print(f"A synthetic log of {_ROWS:,} rows. Clicks depend on site × category and")
        print("device × hour, crosses that a linear model cannot learn.\n")

        train, valid = tfctr.split(log)
        spec = tfctr.FeatureSpec.infer(train, label="click")
        model = tfctr.models.MemoNet(spec)
        _train.fit(model, spec.dataset(train, shuffle=True), spec.dataset(valid), _EPOCHS)
        path = tfctr.export(model, args.export or pathlib.Path(folder, "model"))
        print(f"Exported to {path if args.export else 'a temporary folder; --export keeps it'}")

        print("\nThe export's scores for new raw rows:")
        rows = tfctr.datasets.synthetic_clicks(5, seed=1)
        scores = tfctr.serving.load(path).predict(rows)
        for row, score in zip(rows.drop_columns("click").to_pylist(), scores, strict=True):
            print(f"  {score:.3f}  {', '.join(f'{k}={v}' for k, v in row.items())}")
    print("\nNow with your own log: tfctr train FILE --label COLUMN --export DIR")
