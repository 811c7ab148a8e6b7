"""Makes a model's scores agree with the labels of some rows."""

import keras
import numpy as np

from tfctr.evaluation._judging import Judging
from tfctr.evaluation._scored import Scored
from tfctr.io._open import SourceLike
from tfctr.layers._spec_layer import find_spec
from tfctr.models import Ensemble, ReadyModel
from tfctr.models._outputs import Outputs
from tfctr.training._grow import copied

_NEWTON_STEPS = 100
_PRIOR = 1.0  # Of the slope around 1, in rows. It keeps a few separable rows from a steep one.
_MIN_SLOPE = 0.01


def calibrate(model: keras.Model, source: SourceLike) -> Ensemble:
    """Returns a new model whose scores are calibrated on some labelled rows, in the same order.

        p' = sigmoid(a · logit(p) + b)      or, for regression,      y' = a · y + b

    This is Platt scaling. The result saves and exports with `a` and `b`, which
    `options.calibration` shows for each label. The given model stays as it is.

    Args:
        model: A ready or functional model.
        source: Recent rows that it has not trained on.

    Examples:
        >>> log = tfctr.datasets.synthetic_clicks(1000)
        >>> model = tfctr.models.Linear(tfctr.FeatureSpec.infer(log, label="click"))
        >>> rare = log.to_pandas().query("click == 0 or index % 2 == 0")
        >>> round(tfctr.evaluate(tfctr.calibrate(model, rare), rare).calibration, 2)
        1.0
    """
    spec = find_spec(model)
    copy = copied(model, spec)
    if isinstance(copy, Ensemble):
        plain = copy.rebuilt(spec, calibration={})
    elif isinstance(copy, ReadyModel):
        plain = Ensemble(spec, members=[copy], task=copy.options.task)
    else:
        plain = Ensemble(spec, members=[Outputs(copy, spec).scoring_model()])
    judging = Judging([plain], source, None, None, None)
    calibration = {
        name: _fitted(name, rows, judging.targets[name].is_probability)
        for name, rows in judging.scored[0].items()
    }
    return plain.rebuilt(spec, calibration=calibration)


def _fitted(name: str, rows: Scored, is_probability: bool) -> list[float]:
    """The slope and the intercept with the least loss. The slope stays above 0."""
    if not rows.weights.any() or not np.ptp(rows.labels[rows.weights > 0]):
        raise ValueError(f"To calibrate, the rows must have different values of {name!r}.")
    x, y, w = rows.scores.astype(np.float64), rows.labels, rows.weights / rows.weights.mean()
    if is_probability:
        x = np.log(x.clip(1e-7, 1 - 1e-7) / (1 - x.clip(1e-7, 1 - 1e-7)))
    center = rows.mean(x)
    prior = np.diag([_PRIOR * (1 if is_probability else rows.mean((x - center) ** 2) or 1), 0])
    design, theta = np.stack([x - center, np.ones_like(x)], axis=1), np.array([1.0, center])
    for _ in range(_NEWTON_STEPS):
        z = design @ theta
        p = (1 + np.tanh(z / 2)) / 2 if is_probability else z
        curvature = w * np.maximum(p * (1 - p), 1e-12) if is_probability else w
        gradient = design.T @ (w * (p - y)) + prior @ (theta - [1, 0])
        hessian = design.T @ (curvature[:, None] * design) + prior
        step = np.linalg.solve(hessian, gradient)
        if theta[0] - step[0] < _MIN_SLOPE:
            step[0] = theta[0] - _MIN_SLOPE
            step[1] = (gradient[1] - hessian[1, 0] * step[0]) / hessian[1, 1]
        theta -= step / max(np.abs(step).max() * is_probability, 1)
        if np.abs(step).max() < 1e-7 * max(np.abs(theta).max(), 1):
            break
    return [float(theta[0]), float(theta[1] - theta[0] * center)]
