"""Do the whole job on a synthetic click log: read, train, export and score."""

import argparse
import pathlib
import tempfile

import pyarrow.csv

import tfctr
from tfctr._cli import _train

_ROWS = 80_000
_EPOCHS = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--export", metavar="DIR", help="keep the exported model there")


def run(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory(prefix="tfctr-demo-") as folder:
        log = pathlib.Path(folder, "clicks.csv")
        pyarrow.csv.write_csv(tfctr.datasets.synthetic_clicks(_ROWS), log)
        print(f"A synthetic log of {_ROWS:,} rows. Clicks depend on site × category and")
        print("device × hour, crosses that a linear model cannot learn.\n")

        model = tfctr.train(log, "click", members=1, epochs=_EPOCHS)
        _train.print_report(model)
        path = tfctr.export(model, args.export or pathlib.Path(folder, "model"))
        print(f"Exported to {path if args.export else 'a temporary folder; --export keeps it'}")

        print("\nThe export's scores for new raw rows:")
        rows = tfctr.datasets.synthetic_clicks(5, seed=1)
        scores = tfctr.serving.load(path).predict(rows)
        for row, score in zip(rows.drop_columns("click").to_pylist(), scores, strict=True):
            print(f"  {score:.3f}  {', '.join(f'{k}={v}' for k, v in row.items())}")
    print("\nNow with your own log: tfctr train FILE --label COLUMN --export DIR")
