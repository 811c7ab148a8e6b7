"""A functional model whose `fit` scales."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tfctr._distribute import _callbacks, _replicas
from tfctr.models._rare_sizes import BySize


@keras.saving.register_keras_serializable("tfctr")
class Model(keras.Model):
    """`keras.Model(inputs, outputs)`, for your own architecture. The ready models are these too.

    It differs from Keras's in three ways. It trains under `MultiWorkerMirroredStrategy`. Under any
    mirrored strategy, it deals out the rows of a `spec.dataset()`. And under XLA, it does not
    compile again for a short last batch.

    Example:
        >>> spec = tfctr.FeatureSpec.infer(tfctr.datasets.synthetic_clicks(500), label="click")
        >>> inputs = spec.inputs()
        >>> pairs = tfctr.layers.FMInteraction()(tfctr.layers.FieldEmbedding(spec, 8)(inputs))
        >>> model = tfctr.Model(inputs, keras.layers.Activation("sigmoid")(pairs))
    """

    run_eagerly: bool
    _alone = False

    def __init__(self, inputs: Any, outputs: Any, name: str | None = None, **kwargs: Any) -> None:
        super().__init__(inputs=inputs, outputs=outputs, name=name, **kwargs)

    @property
    def distribute_strategy(self) -> Any:
        if self._alone:
            return _replicas.DEFAULT_STRATEGY
        return _replicas.for_keras(super().distribute_strategy)

    @property
    def losses(self) -> list[tf.Tensor]:
        return _replicas.own(super().losses)

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: Any = "auto",
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> keras.callbacks.History:
        """As in Keras, without its warning that a dataset cannot be shuffled."""
        strategy = self.distribute_strategy
        if isinstance(x, tf.data.Dataset) and len(args) < 3:
            kwargs.setdefault("shuffle", False)
        x = _replicas.deal(strategy, x, kwargs, "steps_per_epoch")
        if "validation_data" in kwargs:
            valid = kwargs["validation_data"]
            kwargs["validation_data"] = _replicas.deal(strategy, valid, kwargs, "validation_steps")
        with _callbacks.for_this_worker(strategy, callbacks) as own:
            return super().fit(x, y, batch_size, epochs, verbose, own, *args, **kwargs)

    def evaluate(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        """As in Keras. Among several workers, all must call it, and all get the same result."""
        x = _replicas.deal(self.distribute_strategy, x, kwargs, "steps")
        return super().evaluate(x, *args, **kwargs)

    def predict(self, *args: Any, **kwargs: Any) -> Any:
        """As in Keras. Among several workers, each predicts every row on its own."""
        self._alone = _replicas.num_workers(self.distribute_strategy) > 1
        try:
            return super().predict(*args, **kwargs)
        finally:
            self._alone = False

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> tf.Tensor:
        if y is None and self.loss is not None:
            raise ValueError(
                "These batches have no labels. The spec must have a `label`, and the source given "
                "to spec.dataset() a column of that name."
            )
        loss = super().compute_loss(x, y, y_pred, sample_weight, training)
        return _replicas.weighted_by_rows(loss, y_pred) if training else loss

    def make_train_function(self, force: bool = False) -> None:
        self._make_step("train_function", force)

    def make_test_function(self, force: bool = False) -> None:
        self._make_step("test_function", force)

    def make_predict_function(self, force: bool = False) -> None:
        self._make_step("predict_function", force)

    def _make_step(self, name: str, force: bool) -> None:
        if getattr(self, name) is not None and not force:
            return
        make = getattr(super(), f"make_{name}")
        make(force=True)
        if self.jit_compile and self.steps_per_execution == 1 and not self.run_eagerly:
            compiled, self.run_eagerly = getattr(self, name), True
            make(force=True)
            self.run_eagerly = False
            setattr(self, name, BySize(compiled, eager=getattr(self, name)))
