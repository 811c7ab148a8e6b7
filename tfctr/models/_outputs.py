"""Which of a model's outputs predicts which label."""

import itertools
from collections.abc import Mapping
from typing import Any, Literal

import keras
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.features import FeatureSpec, Target
from tfctr.models import _logits
from tfctr.models._base import ReadyModel


class Outputs:
    """Reads what a model returns as a score for each label.

    Attributes:
        targets: The labels that the model predicts, by name.
        conditions: For a label that it predicts given another, that one.
        several: Whether the spec has several, so that results are dicts by label.
    """

    def __init__(self, model: keras.Model, spec: FeatureSpec) -> None:
        if isinstance(model, ReadyModel):
            targets = model.targets
        else:
            targets = spec.targets or spec.targets_for(None)
        self._model, self._labels = model, [target.name for target in targets]
        self.conditions = model.conditions if isinstance(model, ReadyModel) else {}
        self.several = len(targets) > 1

        def trace(batch: Mapping[str, tf.Tensor]) -> None:
            returned = model(batch, training=False)
            outputs = self._by_label(returned)
            self.targets = {target.name: target for target in targets if target.name in outputs}
            with tf.init_scope():
                losses = self._losses(returned)
                self._forms = {k: _form(t, outputs[k], losses[k]) for k, t in self.targets.items()}

        losses = keras.tree.flatten(getattr(model, "loss", None))
        # Tracing takes a second, and only the heads of tfctr's own classes are known without it.
        is_known = isinstance(model, ReadyModel) and type(model).__module__.startswith("tfctr.")
        if is_known and not any(map(_logits.takes_logits, losses)):
            self.targets = {target.name: target for target in targets}
            self._forms = dict.fromkeys(self.targets, "score")
        else:
            tf.function(trace, autograph=False).get_concrete_function(spec.tensors)

    def scores(self, returned: Any) -> dict[str, tf.Tensor]:
        """`[batch]` float32 probabilities or predictions, by label."""
        scores = self._flat(returned)
        for name, form in self._forms.items():
            if form == "unknown":
                raise ValueError(
                    f"The model's output for {name!r} may not be a probability. End the model "
                    "with a sigmoid or, if it gives logits, compile it with a loss that has "
                    "from_logits=True. If it predicts a number, the label is a tfctr.Regression."
                )
            if form == "logit":
                scores[name] = tf.sigmoid(scores[name])
        return scores

    def scoring_model(self) -> keras.Model:
        """The model, or one on its layers that returns what a ready model would."""
        model = self._model
        if not (self.several or "logit" in self._forms.values()):
            return model
        scores = {
            name: keras.ops.sigmoid(y) if self._forms[name] == "logit" else y
            for name, y in self._by_label(model.output).items()
        }
        return keras.Model(model.input, scores if self.several else scores[self._labels[0]])

    def logits(self, returned: Any) -> dict[str, tf.Tensor]:
        """The same before any sigmoid. An output of unknown meaning is left as it is."""
        logits = self._flat(returned)
        for name, target in self.targets.items():
            if target.is_probability and self._forms[name] == "score":
                p = tf.clip_by_value(logits[name], 1e-7, 1 - 1e-7)
                logits[name] = tf.math.log(p / (1 - p))
        return logits

    def _flat(self, returned: Any) -> dict[str, tf.Tensor]:
        outputs = self._by_label(returned)
        return {k: tf.reshape(tf.cast(outputs[k], tf.float32), [-1]) for k in self.targets}

    def _losses(self, returned: Any) -> dict[str, Any]:
        """Each label's loss, or None. Keras takes one for all, a dict, or a list in their order."""
        loss = getattr(self._model, "loss", None)
        names = list(self._by_label(returned))
        if isinstance(loss, Mapping):
            return {
                name: loss.get(name) if self.several else next(iter(loss.values()), None)
                for name in names
            }
        losses = keras.tree.flatten(loss)
        order = sorted(names) if isinstance(returned, Mapping) else names
        return dict(zip(order, itertools.cycle(losses or [None]), strict=False))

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


def _form(target: Target, y: tf.Tensor, loss: Any) -> Literal["score", "logit", "unknown"]:
    if _logits.is_probability(y):
        return "score"
    if _logits.takes_logits(loss):
        return "logit"
    unproven = loss is None or _logits.is_unbounded(y)
    return "unknown" if target.is_probability and unproven else "score"
