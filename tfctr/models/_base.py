"""What every ready model is."""

import math
from collections.abc import Mapping
from typing import Any, Self

import keras
import tensorflow as tf

from tfctr.features._spec import FeatureSpec
from tfctr.metrics import AUC
from tfctr.models._model import Model
from tfctr.models._options import Options, arguments_from_config
from tfctr.models._output import Output
from tfctr.optimizers import LazyAdam

Inputs = dict[str, keras.KerasTensor]


class ReadyModel(Model):
    """A functional model on a spec's inputs, compiled for the fast path.

    A subclass lists its keywords in its constructor, hands `locals()` to this one, and builds the
    terms of its logit in `_terms`.

    Attributes:
        spec: The spec that it is built on.
        options: Its keywords, with the defaults filled in.
    """

    def __init__(self, kind: str, arguments: Mapping[str, Any]) -> None:
        options = Options(kind, arguments)
        inputs = options.spec.inputs()
        outputs = _output(options)(self._terms(inputs, options))
        super().__init__(inputs, outputs, **arguments["kwargs"])
        self.options = options
        self.compile()

    @staticmethod
    def _terms(inputs: Inputs, options: Options) -> list[keras.KerasTensor]:
        """The `[batch, 1]` tensors whose sum is the logit."""
        raise NotImplementedError

    @property
    def spec(self) -> FeatureSpec:
        return self.options.spec

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> tf.Tensor:
        outputs = super().call(inputs, training=training, mask=mask)
        # Like the tables' penalties, this one stays out of `val_loss`.
        if training and (l2 := getattr(self.options, "dense_l2", 0)):
            matrices = [w for w in self.trainable_weights if w.ndim > 1 and w.name != "table"]
            squares = [tf.reduce_sum(tf.square(tf.cast(w, tf.float32))) for w in matrices]
            self.layers[-1].add_loss(l2 * sum(squares, tf.zeros(())))
        return outputs

    def compile(self, optimizer: Any = None, loss: Any = None, *args: Any, **kwargs: Any) -> None:
        """As in Keras, but whatever is left out keeps this model's default.

        Those are `LazyAdam`, log loss (squared error for regression), a weighted `auc` (`rmse`),
        and XLA.
        """
        binary = self.options.task == "binary"
        if len(args) < 3:
            metric = AUC() if binary else keras.metrics.RootMeanSquaredError(name="rmse")
            kwargs.setdefault("weighted_metrics", [metric])
        if not kwargs.get("run_eagerly") and self.distribute_strategy.num_replicas_in_sync == 1:
            kwargs.setdefault("jit_compile", True)
        optimizer = optimizer or LazyAdam(self.options.learning_rate)
        loss = loss or ("binary_crossentropy" if binary else "mean_squared_error")
        super().compile(optimizer, loss, *args, **kwargs)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.optimizer.build(self.trainable_variables)

    def get_config(self) -> dict[str, Any]:
        keras_options = {"name": self.name, "trainable": self.trainable}
        return {**keras_options, "policy": self.dtype_policy.name, **self.options.get_config()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """Builds the layers under the precision that they had, whatever the global one is now."""
        config, policy = dict(config), keras.config.dtype_policy()
        keras.config.set_dtype_policy(config.pop("policy"))
        try:
            return cls(**arguments_from_config(config))
        finally:
            keras.config.set_dtype_policy(policy)


def _output(options: Options) -> Output:
    label, binary = options.spec.label_statistics, options.task == "binary"
    if label is None:
        offset, scale = 0.0, 1.0
    elif binary:
        rate = min(max(label.mean, 1e-6), 1 - 1e-6)
        offset, scale = math.log(rate / (1 - rate)), 1.0
    else:
        offset, scale = label.mean, label.spread or 1.0
    return Output(binary, offset, scale, name="probability" if binary else "prediction")
