"""Judge an export, a served model or a file of scores on labelled rows, or compare two."""

import argparse
import os
from typing import Any

import keras
import numpy as np

import tfctr
from tfctr._cli import _exports, _labels, _reading
from tfctr.features import Rate, Regression
from tfctr.io import _cells
from tfctr.io._open import open_source

_SCORES = Rate.output_name, Regression.output_name, "score"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    what = f"{_exports.HELP}; a .keras file; or a file of scores, as `predict` writes it"
    parser.add_argument("model", metavar="MODEL", help=what)
    _reading.add_arguments(parser)
    _labels.add_arguments(parser)
    add = parser.add_argument
    add("--against", metavar="MODEL", help="a baseline to compare it with")
    add("--weight", metavar="COLUMN", help="a column of sample weights; default: the model's")
    add("--group", metavar="COLUMN", help="a column such as the user, for AUC within its values")
    add("--by", metavar="COLUMN", help="a column to slice by")


def run(args: argparse.Namespace) -> None:
    if args.against and args.by:
        raise ValueError("--by slices one model's figures, so it does not go with --against.")
    source, options = _reading.source(args), {"label": _labels.given(args), "weight": args.weight}
    if args.against:
        both = _contender(args.against), _contender(args.model)
        print(f"The first is {args.against}, and the second {args.model}.")
        result = tfctr.compare(*both, source, args.group, **options)
    else:
        result = tfctr.evaluate(_contender(args.model), source, args.group, by=args.by, **options)
    if isinstance(result, dict):
        result = "\n\n".join(f"Label {name!r}\n{table}" for name, table in result.items())
    print(result)


def _contender(name: str) -> Any:
    if _exports.is_served(name) or os.path.isdir(os.path.expanduser(name)):
        return _exports.predictor(name)
    return keras.saving.load_model(name) if name.endswith(".keras") else _scores(name)


def _scores(path: str) -> np.ndarray | dict[str, np.ndarray]:
    """The column of scores or, where there is no such column, a column for each label."""
    source = open_source(path)
    names = [name for name in _SCORES if source.has(name)][:1] or source.column_names
    blocks = [[_cells.read_numbers(x, name) for name in names] for x in source.read(names)]
    columns = dict(zip(names, np.hstack(blocks), strict=True))
    return columns if names[1:] else columns[names[0]]
