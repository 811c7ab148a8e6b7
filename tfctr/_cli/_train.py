"""Train a model on a click log, with early stopping on held-out rows."""

import argparse
import functools
import os
import pathlib
import sys
from collections.abc import Sequence

import keras
import tensorflow as tf

import tfctr
from tfctr._cli import _reading
from tfctr._distribute import _devices
from tfctr._distribute._saving import own_path
from tfctr._utils import _checks, _cluster
from tfctr.features import Target
from tfctr.layers._spec_layer import find_spec

_MODELS = {name.lower(): getattr(tfctr.models, name) for name in tfctr.models.__all__}
_PATIENCE = 2
_BACKUP_STEPS = 1000
_FIXED_ON_RESUME = "model", "exclude", "categorical", "numeric", "weight"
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
    add("--model", type=_model_name, choices=_MODELS, help="default: dcnv2")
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
    add("--epochs", type=int, default=50, help="at most this many; default: 50")
    add("--batch-size", type=int, help="default: 1024, or less for a small log")
    add("--seed", type=int, default=0, help="default: 0")


def run(args: argparse.Namespace) -> None:
    strategy, devices = _devices.use_all()
    _check(args)
    labels = _labels(args.labels or [])
    keras.utils.set_random_seed(args.seed)
    source = _reading.source(args)
    train, valid = tfctr.split(
        source, args.validation, group=args.group, time=args.time, seed=args.seed
    )
    if args.resume:
        yesterday = keras.saving.load_model(args.resume)
        _check_resumed(args.resume, find_spec(yesterday).targets, labels)
        spec = find_spec(yesterday).extended(train)
    else:
        overrides = [*map(tfctr.Categorical, args.categorical), *map(tfctr.Numeric, args.numeric)]
        spec = tfctr.FeatureSpec.infer(
            train, labels, exclude=args.exclude, overrides=overrides, weight=args.weight
        )
    print(devices)
    with strategy.scope():
        model = tfctr.grow(yesterday, spec) if args.resume else _MODELS[args.model or "dcnv2"](spec)

    batches = spec.dataset(train, args.batch_size, shuffle=True, negative_rate=args.negative_rate)
    fit(model, batches, spec.dataset(valid), args.epochs, args.backup)
    if args.save:
        with own_path(args.save, _cluster.is_chief()) as path:
            model.save(path)
        if _cluster.is_chief():
            print(f"Saved to {path}")
    if args.export and _cluster.is_chief():
        print(f"Exported to {tfctr.export(model, args.export)}")


def fit(
    model: keras.Model,
    train: tf.data.Dataset,
    valid: tf.data.Dataset,
    epochs: int,
    backup: str | None = None,
) -> None:
    """Trains until the held-out loss stops falling, keeps the best epoch, and reports on it."""
    spec = find_spec(model)
    for target in spec.targets:
        if target.statistics and target.statistics.spread == 0:
            raise ValueError(f"The label {target.name!r} is the same in every training row.")
    print(f"{spec}\n\nTraining {type(model).__name__}", flush=True)
    callbacks = [keras.callbacks.EarlyStopping(patience=_PATIENCE, restore_best_weights=True)]
    if backup:
        folder = os.path.join(os.path.expanduser(backup), "tfctr-backup")
        callbacks.append(keras.callbacks.BackupAndRestore(folder, _BACKUP_STEPS))
    verbose = 1 if sys.stdout.isatty() else 2
    model.fit(train, validation_data=valid, epochs=epochs, callbacks=callbacks, verbose=verbose)
    result = model.evaluate(valid, verbose=0, return_dict=True)
    print()
    for target in spec.targets:
        own = f"{target.name}_" if len(spec.targets) > 1 else ""
        auc, rmse, loss = (result.get(own + name) for name in ("auc", "rmse", "loss"))
        if auc is not None:
            figures = f"AUC {auc:.4f}, log loss {loss:.4f}"
        else:
            figures = f"loss {loss:.4f}" if rmse is None else f"RMSE {rmse:.4g}"
        print(f"Validation {figures}" + (f" for {target.name!r}" if own else ""))


def _check(args: argparse.Namespace) -> None:
    """Finds the mistakes that would otherwise show only after the training."""
    _checks.integer("epochs", args.epochs)
    if not args.labels and not args.resume:
        raise ValueError("Say which column to predict, with --label COLUMN.")
    if args.resume and (given := [name for name in _FIXED_ON_RESUME if getattr(args, name)]):
        raise ValueError(f"--{given[0]} cannot change on --resume: the saved model has settled it.")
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


def _model_name(text: str) -> str:
    return text.lower().replace("-", "").replace("_", "")
