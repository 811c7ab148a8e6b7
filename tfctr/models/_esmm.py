"""ESMM."""

from typing import Any

import keras
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.models._base import ReadyModel
from tfctr.models._histories import attended
from tfctr.models._parts import Parts, Term
from tfctr.models._towers import TowerOptions, towers


@keras.saving.register_keras_serializable("tfctr")
class ESMM(ReadyModel):
    """The Entire Space Multi-task Model, for two binary labels: a click, and then a conversion.

    Its outputs are `P(click)` and `P(conversion | click)`. It learns from the log loss of the first
    and of their product, both on all rows. A row without a click counts as no conversion, whatever
    it holds, and a click whose conversion is missing counts only as a click.

    Each label has a tower on the shared embeddings. Histories are weighed as in `DIN`.

    Examples:
        >>> log = {"item": ["a", "b"] * 2, "click": [1, 0, 1, 1], "buy": [1, None, 0, 0]}
        >>> tfctr.models.ESMM(tfctr.FeatureSpec.infer(log, ["click", "buy"])).output["buy"].shape
        (None, 1)

    Reference:
        Ma et al. 2018, "Entire Space Multi-Task Model", arXiv:1804.07931, equation 3.
    """

    class Options(TowerOptions):
        hidden_units = TowerOptions.hidden_units.with_rule(lambda o: ())
        tower_units = TowerOptions.tower_units.with_rule(lambda o: (128, 64))

    @staticmethod
    def terms(parts: Parts) -> list[Term]:
        targets = parts.options.targets
        if len(targets) != 2 or not all(target.classes for target in targets):
            expected = "one with two binary labels for ESMM, the click and then the conversion"
            raise _checks.invalid("spec", expected, list(targets))
        x, matches = attended(parts)
        return [towers(parts, [parts.mlp(x)] * 2), *matches]

    @property
    def conditions(self) -> dict[str, str]:
        return {self.targets[1].name: self.targets[0].name}

    def loss_arguments(self, y: Any, y_pred: Any, weights: Any) -> tuple[Any, Any, Any]:
        click, conversion = (target.name for target in self.targets)

        def columns(given: Any) -> list[tf.Tensor]:
            each = (given.get(k) if isinstance(given, dict) else given for k in (click, conversion))
            return [tf.reshape(tf.cast(1 if x is None else x, tf.float32), [-1, 1]) for x in each]

        (clicked, converted), (weight, known) = columns(y), columns(weights)
        weight *= tf.ones_like(clicked)
        joint_weight = tf.where((clicked == 0) | (known > 0), weight, 0.0)
        return (
            {click: clicked, conversion: clicked * converted},
            {click: y_pred[click], conversion: y_pred[click] * y_pred[conversion]},
            {click: weight[:, 0], conversion: joint_weight[:, 0]},
        )
