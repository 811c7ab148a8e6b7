"""Train a model on a click log, with early stopping on held-out rows."""

import argparse
import os
import pathlib
import sys

import keras
import tensorflow as tf

import tfctr
from tfctr._cli import _reading
from tfctr._distribute import _devices
from tfctr._distribute._saving import own_path
from tfctr._utils import _checks, _cluster
from tfctr.layers._spec_layer import find_spec

_MODELS = {name.lower(): getattr(tfctr.models, name) for name in tfctr.models.__all__}
_PATIENCE = 2
_BACKUP_STEPS = 1000
_FIXED_ON_RESUME = "model", "exclude", "categorical", "numeric", "weight"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _reading.add_arguments(parser)
    add = parser.add_argument
    add("--label", metavar="COLUMN", help="the column to predict; needed unless --resume is given")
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
    keras.utils.set_random_seed(args.seed)
    source = _reading.source(args)
    train, valid = tfctr.split(
        source, args.validation, group=args.group, time=args.time, seed=args.seed
    )
    if args.resume:
        yesterday = keras.saving.load_model(args.resume)
        if args.label not in (None, label := find_spec(yesterday).label):
            raise ValueError(f"{args.resume} predicts {label!r}, not {args.label!r}.")
        spec = find_spec(yesterday).extended(train)
    else:
        overrides = [*map(tfctr.Categorical, args.categorical), *map(tfctr.Numeric, args.numeric)]
        spec = tfctr.FeatureSpec.infer(
            train, args.label, exclude=args.exclude, overrides=overrides, weight=args.weight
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
    if spec.label_statistics and spec.label_statistics.spread == 0:
        raise ValueError(f"The label {spec.label!r} is the same in every training row.")
    print(f"{spec}\n\nTraining {type(model).__name__}", flush=True)
    callbacks = [keras.callbacks.EarlyStopping(patience=_PATIENCE, restore_best_weights=True)]
    if backup:
        folder = os.path.join(os.path.expanduser(backup), "tfctr-backup")
        callbacks.append(keras.callbacks.BackupAndRestore(folder, _BACKUP_STEPS))
    verbose = 1 if sys.stdout.isatty() else 2
    model.fit(train, validation_data=valid, epochs=epochs, callbacks=callbacks, verbose=verbose)
    result = model.evaluate(valid, verbose=0, return_dict=True)
    auc = f"AUC {result['auc']:.4f}, log " if "auc" in result else ""
    print(f"\nValidation {auc}loss {result['loss']:.4f}")


def _check(args: argparse.Namespace) -> None:
    """Finds the mistakes that would otherwise show only after the training."""
    _checks.integer("epochs", args.epochs)
    if not args.label and not args.resume:
        raise ValueError("Say which column to predict, with --label COLUMN.")
    if args.resume and (given := [name for name in _FIXED_ON_RESUME if getattr(args, name)]):
        raise ValueError(f"--{given[0]} cannot change on --resume: the saved model has settled it.")
    if args.save:
        if not args.save.endswith(".keras"):
            raise _checks.invalid("save", "a file name that ends in .keras", args.save)
        pathlib.Path(args.save).expanduser().parent.mkdir(parents=True, exist_ok=True)
    if args.export and _cluster.is_chief():
        pathlib.Path(args.export).expanduser().mkdir(parents=True, exist_ok=True)


def _model_name(text: str) -> str:
    return text.lower().replace("-", "").replace("_", "")
