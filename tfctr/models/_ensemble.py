"""Several trained networks as one model."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.layers import Counts
from tfctr.models import _options
from tfctr.models._base import ReadyModel
from tfctr.models._counting import counts_of
from tfctr.models._options import Option
from tfctr.models._parts import Parts


def _members(name: str, value: Any) -> list[keras.Model]:
    if not value or not all(isinstance(member, keras.Model) for member in value):
        raise _checks.invalid(name, "a list of models", value)
    return list(value)


def _shares(name: str, value: Sequence[float]) -> list[float]:
    return (np.array([_checks.positive(name, share) for share in value]) / sum(value)).tolist()


@keras.saving.register_keras_serializable("tfctr")
class Ensemble(ReadyModel):
    """The weighted mean of the predictions of several models on one spec.

    `tfctr.train` makes it of networks that learnt from the same rows, so they share one `Counts`.
    Its `fit` trains them together.

    Examples:
        >>> spec = tfctr.FeatureSpec.infer(tfctr.datasets.synthetic_clicks(200), label="click")
        >>> members = [tfctr.models.Linear(spec), tfctr.models.FM(spec)]
        >>> tfctr.models.Ensemble(spec, members=members, shares=[1, 3]).options.shares
        [0.25, 0.75]
    """

    class Options(_options.Options):
        members = Option("The models, which become part of this one.", None, _members)
        shares = Option("Their weights.", None, _shares, lambda o: [1] * len(o.members))
        calibration = Option(
            "By label, the slope and the intercept that `tfctr.calibrate` has found.",
            check=lambda name, value: {label: list(map(float, x)) for label, x in value.items()},
            rule=lambda o: {},
        )

    @classmethod
    def heads(cls, parts: Parts) -> list[keras.KerasTensor]:
        o = parts.options
        counts = next((layer for member in o.members for layer in counts_of(member)), None)
        o.members = [with_counts(member, counts) for member in o.members]
        predictions = []
        for i, member in enumerate(o.members):
            member.name, member.optimizer, member.compiled = f"member_{i}", None, False
            predictions.append(member(parts.inputs))
        heads = []
        for target in o.targets:
            own = [y[target.name] if isinstance(y, dict) else y for y in predictions]
            mean = sum(share * y for share, y in zip(o.shares, own, strict=True))
            mean = keras.ops.clip(mean, 0, 1) if target.is_probability else mean
            if line := o.calibration.get(target.name):
                mean = (
                    _calibrated(mean, *line) if target.is_probability else line[0] * mean + line[1]
                )
            heads.append(mean)
        return heads

    @property
    def members(self) -> list[keras.Model]:
        return self.options.members

    @property
    def conditions(self) -> dict[str, str]:
        return getattr(self.members[0], "conditions", {})

    def _bfloat16_layers(self) -> list[keras.layers.Layer]:
        ready = [m for m in self.members if isinstance(m, ReadyModel) and self.options.bfloat16]
        return [layer for member in ready for layer in member._bfloat16_layers()]

    def loss_arguments(self, y: Any, y_pred: Any, weights: Any) -> tuple[Any, Any, Any]:
        own = getattr(self.members[0], "loss_arguments", super().loss_arguments)
        return own(y, y_pred, weights)

    @property
    def losses(self) -> list[tf.Tensor]:
        """A member gets only its share of the gradient, and so pays that share of its penalties."""
        pairs = zip(self.options.shares, self.members, strict=True)
        return [share * loss for share, member in pairs for loss in member.losses]


def _calibrated(p: keras.KerasTensor, slope: float, intercept: float) -> keras.KerasTensor:
    p = keras.ops.clip(keras.ops.cast(p, "float32"), 1e-7, 1 - 1e-7)
    return keras.ops.sigmoid(slope * keras.ops.log(p / (1 - p)) + intercept)


def with_counts(model: keras.Model, counts: Counts | None) -> keras.Model:
    """A ready model that reads the given counts in place of its own, if they are of one kind."""
    own = counts_of(model) if isinstance(model, ReadyModel) else []
    if not counts or own in ([], [counts]) or own[0].get_config() != counts.get_config():
        return model
    sharing = model.rebuilt(model.spec, counts=counts)
    copy_weights(model, sharing, counts=False)
    return sharing


def copy_weights(source: keras.Model, target: keras.Model, *, counts: bool) -> None:
    """Copies between two models of one make, with or without what they have counted."""
    skipped = {id(w) for layer in counts_of(target) for w in layer.weights if not counts}
    for old, new in zip(source.weights, target.weights, strict=True):
        if id(new) not in skipped:
            new.assign(old.value)
