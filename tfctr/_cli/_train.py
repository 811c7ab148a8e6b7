"""Train a model on a click log, with early stopping on held-out rows."""

import argparse
import functools
import pathlib
from collections.abc import Sequence
from typing import Any

import keras

import tfctr
from tfctr._cli import _gate, _labels, _reading
from tfctr._distribute import _devices
from tfctr._distribute._saving import own_path
from tfctr._utils import _checks, _cluster
from tfctr.evaluation import Report
from tfctr.features import Target
from tfctr.io._open import open_source
from tfctr.layers._spec_layer import find_spec
from tfctr.serving._export import write_version
from tfctr.serving._settings import Settings
from tfctr.training._train import MODELS, plain_name

_RECIPE = "group", "time", "epochs", "batch_size", "negative_rate", "backup", "seed"
_FIXED_ON_RESUME = "model", "members", "no_counts", "exclude", "categorical", "numeric", "weight"
_FEW_CLICKS = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _reading.add_arguments(parser)
    _labels.add_arguments(parser)
    add = parser.add_argument
    add("--model", type=plain_name, choices=MODELS, help="default: chosen by the size of the log")
    add("--members", type=int, metavar="N", help="how many networks to average; default: likewise")
    add("--no-counts", action="store_true", help="the --model as published; by default dcnv2")
    add("--export", metavar="DIR", help="write the model there, as the next numbered version")
    add("--save", metavar="FILE.keras", help="keep the model and its optimizer, for --resume")
    add("--resume", metavar="FILE.keras", help="go on from that model, adding the new values")
    add("--replay", action="append", metavar="FILE", help="older rows to mix in on --resume")
    add("--force", action="store_true", help="save and export even a clearly worse model")
    add("--backup", metavar="DIR", help="back training up there, and resume after a crash")
    add("--exclude", action="append", default=[], metavar="COLUMN", help="leave a column out")
    add("--categorical", action="append", default=[], metavar="COLUMN", help="override its kind")
    add("--numeric", action="append", default=[], metavar="COLUMN", help="override its kind")
    add("--weight", metavar="COLUMN", help="a column of sample weights")
    add("--validation", type=float, default=0.1, metavar="SHARE", help="default: 0.1")
    add("--group", metavar="COLUMN", help="hold out whole groups, such as users")
    add("--time", metavar="COLUMN", help="hold out the latest rows")
    add("--negative-rate", type=float, default=1.0, metavar="SHARE", help="of non-clicks to keep")
    add("--epochs", type=int, help="at most this many; default: 60, or 1 on --resume")
    add("--batch-size", type=int, help="default: 1024, or less for a small log")
    add("--seed", type=int, default=0, help="default: 0")


def run(args: argparse.Namespace) -> None:
    devices = _devices.use_all()[1]
    _check(args)
    labels, source = _labels.given(args), open_source(_reading.source(args))
    options = {name: getattr(args, name) for name in _RECIPE if getattr(args, name) is not None}
    options["fraction"] = args.validation
    print(devices)
    if args.resume:
        yesterday = keras.saving.load_model(args.resume)
        _check_resumed(args.resume, find_spec(yesterday).targets, labels)
        replay = args.replay and _reading.source(args, args.replay)
        model = tfctr.retrain(yesterday, source, replay=replay, **options)
    else:
        overrides = [*map(tfctr.Categorical, args.categorical), *map(tfctr.Numeric, args.numeric)]
        options |= {name: getattr(args, name) for name in ("exclude", "weight", "members")}
        model = tfctr.train(source, labels, overrides=overrides, model=_model(args), **options)
    print_report(model)
    if args.save or args.export:
        _publish(args, model, source)


def print_report(model: tfctr.Model) -> None:
    print()
    for name, report in _gate.reports_of(model).items():
        figures = {
            "AUC": report.auc,
            "log loss": report.log_loss,
            "normalised entropy": report.normalized_entropy,
            "calibration": report.calibration,
            "RMSE": report.rmse,
        }
        known = ", ".join(f"{key} {x:.4f}" for key, x in figures.items() if x is not None)
        notes = "".join(f"; {note}" for note in report.notes)
        print(f"Validation {known}, {_evidence(report)}" + f" for {name!r}" * bool(name) + notes)


def _evidence(report: Report) -> str:
    if report.clicks is None:
        return f"on {report.rows:,} rows"
    others = int((report._scored.classes()[1] > 0).sum())
    few = "clicks" if report.clicks < _FEW_CLICKS else "others" * (others < _FEW_CLICKS)
    warning = f" (too few {few} to judge by: these figures may be far off)" * bool(few)
    return f"on {report.rows:,} rows with {report.clicks:,} clicks{warning}"


def _publish(args: argparse.Namespace, model: tfctr.Model, source: tfctr.io.Source) -> None:
    gate, refusal = None, ""
    if _cluster.is_chief():
        gate = _gate.Gate(model, source, args.export, resumed=bool(args.resume))
        refusal = "; ".join(gate.objections)
        for note in [*gate.notes, *[f"Forced, though {refusal}."] * bool(refusal and args.force)]:
            print(note)
    publishes = gate is not None and (args.force or not refusal)
    if args.save:
        with own_path(args.save, publishes) as path:
            model.save(path)
        if publishes:
            print(f"Saved to {path}")
    if gate and publishes and args.export:
        spec = find_spec(model)
        version = write_version(model, args.export, spec, Settings.of(spec), gate.files())
        print(f"Exported to {version}")
    if refusal and not publishes:
        raise ValueError(f"Nothing was written: {refusal}. To publish it anyway, pass --force.")


def _model(args: argparse.Namespace) -> Any:
    if not args.no_counts:
        return args.model
    kind = MODELS[args.model or "dcnv2"]
    return functools.partial(kind, counts=False) if "counts" in kind.Options.declared() else kind


def _check(args: argparse.Namespace) -> None:
    """Finds the mistakes that would otherwise show only after the training."""
    _checks.optional_integer("epochs", args.epochs)
    if args.replay and not args.resume:
        raise ValueError("--replay goes with --resume. Otherwise, list all the files to train on.")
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


def _check_resumed(path: str, known: Sequence[Target], labels: list[Target | str]) -> None:
    if labels and not (
        len(labels) == len(known)
        and all(any(label in (t, t.name) for t in known) for label in labels)
    ):
        raise ValueError(f"{path} predicts {', '.join(map(repr, known))}, not {labels}.")
