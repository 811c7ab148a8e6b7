"""Compares an export with its model, before it gets a version."""

from collections.abc import Iterable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfctr.features import FeatureSpec, Target
from tfctr.layers._spec_layer import all_layers
from tfctr.serving import _requests
from tfctr.serving._predictor import Columns, Predictor
from tfctr.serving._settings import Settings
from tfctr.serving._signatures import Signatures

_PROBES = 64
# For each precision, coarsest first: how far logits may differ, and the rounding of a score.
_PRECISIONS = {"bfloat16": (0.1, 2**-7), "float16": (0.02, 2**-10), "float32": (0.002, 2**-22)}
_SMALLER_TABLES = 0.2  # How far those may move the logits.


def require_finite(variables: Iterable[Any]) -> None:
    for variable in variables:
        if "float" in str(variable.dtype) and not tf.reduce_all(tf.math.is_finite(variable)):
            raise ValueError(
                f"The weight {getattr(variable, 'path', variable.name)} holds NaN or infinity, or "
                "would as `table_dtype`, so nothing was exported."
            )


def compare(
    export: Predictor,
    model: keras.Model,
    spec: FeatureSpec,
    signatures: Signatures,
    settings: Settings,
) -> None:
    """Tries each way of reading a request, and raises a `ValueError` if the scores differ."""
    dtypes = {layer.compute_dtype for layer in all_layers(model)} | {"float32"}
    tolerance, rounding = next(x for name, x in _PRECISIONS.items() if name in dtypes)

    def expected(rows: Columns) -> Columns:
        # A GPU would round its products more than the export, which runs on the CPU. The rows are
        # reversed, to show up random numbers that the export would draw in the same order.
        with tf.device("CPU"):
            columns = {name: tf.constant(x[::-1]) for name, x in rows.items()}
            batch = spec.encode(settings.completed(columns))
            scores = signatures.scores(model(batch, training=False))
        return {name: y.numpy()[::-1] for name, y in scores.items()}

    def distance(scores: Columns, reference: Columns) -> float:
        pairs = zip(signatures.outputs.targets.values(), reference, strict=True)
        return float(np.max([_distance(t, scores[k], reference[k], rounding) for t, k in pairs]))

    rows = {k: x for k, x in _requests.probes(spec, _PROBES).items() if k not in settings.fixed}
    with signatures.tables.in_place():
        stored = expected(rows)
        cases = {
            "serving_default": (rows, stored),
            "examples": ({"examples": _requests.as_examples(rows)}, stored),
        }
        if candidates := settings.candidates:
            tiled = {k: x if k in candidates else x[[0] * _PROBES] for k, x in rows.items()}
            cases["rank"] = _requests.as_ranking(rows, candidates), expected(tiled)
    for signature, (request, reference) in cases.items():
        if not (error := distance(export.run(signature, request), reference)) <= tolerance:
            raise ValueError(
                f"The signature {signature!r} differs from the model by {error:.3g}, so nothing "
                "was exported. Does a layer draw random numbers, or mix the rows of a batch?"
            )
    if not (error := distance(stored, expected(rows))) <= _SMALLER_TABLES:
        raise ValueError(
            f"With this `table_dtype`, the export differs from the model by {error:.3g}, so "
            "nothing was exported. Keep the tables in more bits."
        )


def _distance(target: Target, scores: np.ndarray, reference: np.ndarray, rounding: float) -> float:
    """The largest difference in logits or, for regression, in deviations of the label.

    Where the scores spread more widely than that, so do their errors, and the spread is the unit.
    """
    reference = reference.astype(np.float64)
    if not np.isfinite(reference).all():
        raise ValueError("The model scores NaN or infinity, so nothing was exported.")
    if target.is_probability and not np.all((reference >= 0) & (reference <= 1 + rounding)):
        raise ValueError(f"The model's scores for {target.name!r} are not between 0 and 1.")
    error = scores.ravel() - reference
    slack = rounding * (np.abs(reference) + 2**-14 * (rounding > 2**-22))  # float16's subnormals.
    both = np.stack([reference, reference + error - error.clip(-slack, slack)])
    if target.is_probability:
        both = np.log(both.clip(1e-30) / (1 - both).clip(1e-7))
    else:
        both /= target.loss_scale**0.5
    return float(np.abs(both[1] - both[0]).max() / max(both[0].std(), 1))
