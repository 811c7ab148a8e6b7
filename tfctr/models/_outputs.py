"""Which of a model's outputs predicts which label."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.features import FeatureSpec
from tfctr.models._base import ReadyModel


class Outputs:
    """Reads what a model returns as a score for each label.

    Attributes:
        targets: The labels that the model predicts, by name.
        several: Whether the spec has several, so that results are dicts by label.
    """

    def __init__(self, model: keras.Model, spec: FeatureSpec) -> None:
        if isinstance(model, ReadyModel):
            targets = spec.targets_for(model.options.task)
        else:
            targets = spec.targets or spec.targets_for(None)
        self._model, self._labels = model, [target.name for target in targets]
        self.several = len(targets) > 1

        def trace(batch: Mapping[str, tf.Tensor]) -> None:
            outputs = self._by_label(model(batch, training=False))
            self.targets = {target.name: target for target in targets if target.name in outputs}

        tf.function(trace, autograph=False).get_concrete_function(spec.tensors)
        self._from_logits = getattr(getattr(model, "loss", None), "from_logits", False)

    def scores(self, returned: Any) -> dict[str, tf.Tensor]:
        """`[batch]` float32 probabilities or predictions, by label."""
        outputs, scores = self._by_label(returned), {}
        for name in self.targets:
            y = tf.reshape(tf.cast(outputs[name], tf.float32), [-1])
            scores[name] = tf.sigmoid(y) if self._from_logits else y
        return scores

    def _by_label(self, returned: Any) -> dict[str, Any]:
        if isinstance(returned, Mapping):
            outputs = dict(returned)
        else:  # Keras pairs a list of outputs with a dict of labels by the names of their layers.
            tensors = keras.tree.flatten(returned)
            names = getattr(self._model, "output_names", ()) if self.several else self._labels
            outputs = dict(zip(names, tensors, strict=True)) if len(names) == len(tensors) else {}
        shapes = {tuple(getattr(y, "shape", "??")[1:]) for y in outputs.values()}
        if not outputs or outputs.keys() - self._labels or shapes - {(), (1,)}:
            expected = "one with a single output of shape [batch, 1]"
            if self.several:
                expected = f"one that returns a dict of [batch, 1] by label, of {self._labels}"
            raise _checks.invalid("model", expected, returned)
        return outputs
