"""Train a model on a click log, with early stopping on held-out rows."""

import argparse
import functools
import pathlib
from collections.abc import Sequence
from typing import Any

import keras

import tfctr
from tfctr._cli import _reading
from tfctr._distribute import _devices
from tfctr._distribute._saving import own_path
from tfctr._utils import _checks, _cluster
from tfctr.features import Target
from tfctr.layers._spec_layer import find_spec
from tfctr.training._train import MODELS, plain_name, resume

_RECIPE = "group", "time", "epochs", "batch_size", "negative_rate", "backup", "seed"
_FIXED_ON_RESUME = "model", "members", "no_counts", "exclude", "categorical", "numeric", "weight"
_LABEL_FLAGS = {
    "label": ("COLUMN", "a column of two classes to predict; repeat it for several labels"),
    "positive": ("VALUE", "what counts as a click in the --label before it; repeat it for more"),
    "rate": ("COLUMN", "a label that is a share, between 0 and 1"),
    "regression": ("COLUMN", "a label that is any number"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _reading.add_arguments(parser)
    add = parser.add_argument
    for flag, (metavar, text) in _LABEL_FLAGS.items():
        tag = functools.partial(lambda flag, value: (flag, value), flag)
        add(f"--{flag}", dest="labels", action="append", type=tag, metavar=metavar, help=text)
    add("--model", type=plain_name, choices=MODELS, help="default: chosen by the size of the log")
    add("--members", type=int, metavar="N", help="how many networks to average; default: likewise")
    add("--no-counts", action="store_true", help="the --model as published; by default dcnv2")
    add("--export", metavar="DIR", help="write the model there, as the next numbered version")
    add("--save", metavar="FILE.keras", help="keep the model and its optimizer, for --resume")
    add("--resume", metavar="FILE.keras", help="go on from that model, adding the new values")
    add("--backup", metavar="DIR", help="back training up there, and resume after a crash")
    add("--exclude", action="append", default=[], metavar="COLUMN", help="leave a column out")
    add("--categorical", action="append", default=[], metavar="COLUMN", help="override its kind")
    add("--numeric", action="append", default=[], metavar="COLUMN", help="override its kind")
    add("--weight", metavar="COLUMN", help="a column of sample weights")
    add("--validation", type=float, default=0.1, metavar="SHARE", help="default: 0.1")
    add("--group", metavar="COLUMN", help="hold out whole groups, such as users")
    add("--time", metavar="COLUMN", help="hold out the latest rows")
    add("--negative-rate", type=float, default=1.0, metavar="SHARE", help="of non-clicks to keep")
    add("--epochs", type=int, default=60, help="at most this many; default: 60")
    add("--batch-size", type=int, help="default: 1024, or less for a small log")
    add("--seed", type=int, default=0, help="default: 0")


def run(args: argparse.Namespace) -> None:
    devices = _devices.use_all()[1]
    _check(args)
    labels, source = _labels(args.labels or []), _reading.source(args)
    options = {name: getattr(args, name) for name in _RECIPE} | {"fraction": args.validation}
    print(devices)
    if args.resume:
        yesterday = keras.saving.load_model(args.resume)
        _check_resumed(args.resume, find_spec(yesterday).targets, labels)
        model = resume(yesterday, source, **options)
    else:
        overrides = [*map(tfctr.Categorical, args.categorical), *map(tfctr.Numeric, args.numeric)]
        options |= {name: getattr(args, name) for name in ("exclude", "weight", "members")}
        model = tfctr.train(source, labels, overrides=overrides, model=_model(args), **options)
    print_report(model)
    if args.save:
        with own_path(args.save, _cluster.is_chief()) as path:
            model.save(path)
        if _cluster.is_chief():
            print(f"Saved to {path}")
    if args.export and _cluster.is_chief():
        print(f"Exported to {tfctr.export(model, args.export)}")


def print_report(model: tfctr.Model) -> None:
    print()
    for name, report in (
        model.report if isinstance(model.report, dict) else {"": model.report}
    ).items():
        figures = {"AUC": report.auc, "log loss": report.log_loss, "RMSE": report.rmse}
        known = ", ".join(f"{key} {x:.4f}" for key, x in figures.items() if x is not None)
        notes = "".join(f"; {note}" for note in report.notes)
        print(f"Validation {known}" + (f" for {name!r}" if name else "") + notes)


def _model(args: argparse.Namespace) -> Any:
    if not args.no_counts:
        return args.model
    kind = MODELS[args.model or "dcnv2"]
    return functools.partial(kind, counts=False) if "counts" in kind.Options.declared() else kind


def _check(args: argparse.Namespace) -> None:
    """Finds the mistakes that would otherwise show only after the training."""
    _checks.integer("epochs", args.epochs)
    if not args.labels and not args.resume:
        raise ValueError("Say which column to predict, with --label COLUMN.")
    if args.resume and (given := [name for name in _FIXED_ON_RESUME if getattr(args, name)]):
        flag = given[0].replace("_", "-")
        raise ValueError(f"--{flag} cannot change on --resume: the saved model has settled it.")
    if args.save:
        if not args.save.endswith(".keras"):
            raise _checks.invalid("save", "a file name that ends in .keras", args.save)
        pathlib.Path(args.save).expanduser().parent.mkdir(parents=True, exist_ok=True)
    if args.export and _cluster.is_chief():
        pathlib.Path(args.export).expanduser().mkdir(parents=True, exist_ok=True)


def _labels(flags: list[tuple[str, str]]) -> list[Target | str]:
    """The labels in the order of their flags. The first may come after its `--positive`."""
    columns = [(flag, name) for flag, name in flags if flag != "positive"]
    positives: list[list[str]] = [[] for _ in columns]
    seen = 0
    for flag, value in flags:
        seen += flag != "positive"
        if flag == "positive":
            if not columns or columns[owner := max(seen - 1, 0)][0] != "label":
                raise ValueError(f"--positive {value} must follow the --label that holds it.")
            positives[owner].append(value)
    kinds = {"label": str, "rate": tfctr.Rate, "regression": tfctr.Regression}
    return [
        tfctr.Binary(name, positive=values) if values else kinds[flag](name)
        for (flag, name), values in zip(columns, positives, strict=True)
    ]


def _check_resumed(path: str, known: Sequence[Target], labels: list[Target | str]) -> None:
    if labels and not (
        len(labels) == len(known)
        and all(any(label in (t, t.name) for t in known) for label in labels)
    ):
        raise ValueError(f"{path} predicts {', '.join(map(repr, known))}, not {labels}.")
