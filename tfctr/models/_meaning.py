"""What a model's output means."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.features._spec import FeatureSpec
from tfctr.models._base import ReadyModel


class Meaning(NamedTuple):
    binary: bool
    from_logits: bool

    @property
    def name(self) -> str:
        return "probability" if self.binary else "prediction"

    def scores(self, y: Any) -> tf.Tensor:
        """Turns what the model returned into `[batch]` float32 probabilities or predictions."""
        if not hasattr(y, "shape") or tuple(y.shape[1:]) not in ((), (1,)):
            raise _checks.invalid("model", "one with a single output of shape [batch, 1]", y)
        y = tf.reshape(tf.cast(y, tf.float32), [-1])
        return tf.sigmoid(y) if self.from_logits else y


def meaning_of(model: keras.Model, spec: FeatureSpec) -> Meaning:
    if isinstance(model, ReadyModel):
        return Meaning(model.options.task == "binary", from_logits=False)
    from_logits = getattr(getattr(model, "loss", None), "from_logits", False)
    return Meaning(spec.label_statistics is None or spec.label_statistics.binary, from_logits)
