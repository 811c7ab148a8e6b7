"""Train a model on a click log, with early stopping on held-out rows."""

import argparse
import pathlib
import sys

import keras

import tfctr
from tfctr import _checks
from tfctr._cli import _reading
from tfctr.io._open import SourceLike

_MODELS = {name.lower(): getattr(tfctr.models, name) for name in tfctr.models.__all__}
_PATIENCE = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _reading.add_arguments(parser)
    add = parser.add_argument
    add("--label", required=True, metavar="COLUMN", help="the column to predict")
    add("--model", type=_model_name, choices=_MODELS, default="dcnv2", help="default: dcnv2")
    add("--export", metavar="DIR", help="write the model there, as the next numbered version")
    add("--exclude", action="append", default=[], metavar="COLUMN", help="leave a column out")
    add("--categorical", action="append", default=[], metavar="COLUMN", help="override its kind")
    add("--numeric", action="append", default=[], metavar="COLUMN", help="override its kind")
    add("--weight", metavar="COLUMN", help="a column of sample weights")
    add("--validation", type=float, default=0.1, metavar="SHARE", help="default: 0.1")
    add("--epochs", type=int, default=50, help="at most this many; default: 50")
    add("--batch-size", type=int, help="default: 1024, or less for a small log")
    add("--seed", type=int, default=0, help="default: 0")


def run(args: argparse.Namespace) -> None:
    _checks.integer("epochs", args.epochs)
    train, valid = tfctr.split(_reading.source(args), args.validation, seed=args.seed)
    overrides = [*map(tfctr.Categorical, args.categorical), *map(tfctr.Numeric, args.numeric)]
    spec = tfctr.FeatureSpec.infer(
        train, args.label, exclude=args.exclude, overrides=overrides, weight=args.weight
    )
    if args.export:  # A folder that cannot be made should fail now, and not after the training.
        pathlib.Path(args.export).expanduser().mkdir(parents=True, exist_ok=True)
    keras.utils.set_random_seed(args.seed)
    model = fit(_MODELS[args.model](spec), train, valid, args.epochs, args.batch_size)
    if args.export:
        print(f"Exported to {tfctr.export(model, args.export)}")


def fit(
    model: keras.Model,
    train: SourceLike,
    valid: SourceLike,
    epochs: int,
    batch_size: int | None = None,
) -> keras.Model:
    """Trains until the held-out loss stops falling, keeps the best epoch, and reports on it."""
    spec = model.spec
    if spec.label_statistics.spread == 0:
        raise ValueError(f"The label {spec.label!r} is the same in every training row.")
    print(f"{spec}\n\nTraining {type(model).__name__}", flush=True)
    held_out = spec.dataset(valid)
    model.fit(
        spec.dataset(train, batch_size, shuffle=True),
        validation_data=held_out,
        epochs=epochs,
        callbacks=[keras.callbacks.EarlyStopping(patience=_PATIENCE, restore_best_weights=True)],
        verbose=1 if sys.stdout.isatty() else 2,
    )
    result = model.evaluate(held_out, verbose=0, return_dict=True)
    print(f"\nValidation AUC {result['auc']:.4f}, log loss {result['loss']:.4f}")
    return model


def _model_name(text: str) -> str:
    return text.lower().replace("-", "").replace("_", "")
