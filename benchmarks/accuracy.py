"""Tuned models and ablations: `python -m benchmarks.accuracy --data FOLDER [PATTERN ...]`."""

import argparse
import concurrent.futures
import multiprocessing
import os
import pathlib
import re
from typing import Any

import keras
import numpy as np
from sklearn.metrics import roc_auc_score

import tfctr
from benchmarks import data, untuned
from benchmarks.settings import TRIALS, Trial


def test_auc(name: str, folders: list[pathlib.Path], seed: int) -> float:
    """Runs one trial. This is the only place where test labels are read."""
    trial = TRIALS[name]
    split = data.load(trial.data, folders, seed)
    if trial.model == "best possible":
        scores = data.planted(seed)[1]
    else:
        model = _train(trial, split, seed, key_fields=_key_fields(trial, split, seed))
        scores = model.predict(model.spec.dataset(split.test, labels=False), verbose=0)
    return roc_auc_score(split.labels(split.test), scores)


def _train(trial: Trial, split: data.Split, seed: int, key_fields: Any = None) -> keras.Model:
    keras.utils.set_random_seed(seed)
    spec = tfctr.FeatureSpec.infer(split.train, split.label)
    options = {"counts": False, "averaging": 0, **trial.options}
    if trial.hcnet is not None:
        options["hcnet"] = tfctr.layers.HCNet(key_fields=key_fields, **trial.hcnet)
    model = getattr(tfctr.models, trial.model)(spec, **options)
    model.fit(
        spec.dataset(split.train, trial.batch_size, shuffle=True),
        validation_data=spec.dataset(split.valid, trial.batch_size),
        epochs=trial.epochs,
        callbacks=_callbacks(trial),
        verbose=0,
    )
    return model


def _callbacks(trial: Trial) -> list[keras.callbacks.Callback]:
    if trial.plateau is None:
        return [keras.callbacks.EarlyStopping(patience=2, restore_best_weights=True)]
    auc = {"monitor": "val_auc", "mode": "max", "min_delta": 2e-5}
    return [
        keras.callbacks.ReduceLROnPlateau(patience=trial.plateau, min_lr=1e-6, **auc),
        keras.callbacks.EarlyStopping(patience=trial.plateau + 2, restore_best_weights=True, **auc),
    ]


def _key_fields(trial: Trial, split: data.Split, seed: int) -> list[int] | None:
    if trial.ranking is None:
        return None
    if trial.ranking == "feature number":
        spec = tfctr.FeatureSpec.infer(split.train, split.label)
        return tfctr.explain.rank_by_feature_number(spec, trial.num_key_fields)
    with_all_pairs = _train(trial, split, seed)
    return tfctr.explain.rank_by_attention(with_all_pairs, split.valid, trial.num_key_fields)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", metavar="PATTERN", help="picks trials by name")
    parser.add_argument("--data", type=pathlib.Path, action="append", required=True)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    names = [name for name in TRIALS if re.search("|".join(args.patterns), name)]

    context = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(args.jobs, context, untuned.use_one_thread) as pool:
        runs = {
            name: [pool.submit(test_auc, name, args.data, seed) for seed in TRIALS[name].seeds]
            for name in names
        }
        print("| Trial | Test AUC | Deviation | Each seed |\n| --- | --- | --- | --- |")
        for name, futures in runs.items():
            aucs = [future.result() for future in futures]
            deviation = f"{np.std(aucs, ddof=1):.4f}" if len(aucs) > 1 else ""
            each = " ".join(f"{auc:.4f}" for auc in aucs)
            print(f"| {name} | {np.mean(aucs):.4f} | {deviation} | {each} |", flush=True)


if __name__ == "__main__":
    main()
