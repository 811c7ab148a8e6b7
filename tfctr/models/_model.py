"""A functional model whose `fit` scales."""

import functools
import inspect
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfctr._distribute import _callbacks, _owner, _replicas
from tfctr._distribute._saving import write_whole
from tfctr.models import _counting, _inputs
from tfctr.models._averaging import AverageWeights
from tfctr.models._divergence import StopOnDivergence, not_finite
from tfctr.models._rare_sizes import StepByBatchSize
from tfctr.optimizers._loss_scale import check_finite


@keras.saving.register_keras_serializable("tfctr")
class Model(keras.Model):
    """`keras.Model(inputs, outputs)`, for your own architecture. The ready models are these too.

    Unlike Keras's, it takes raw sources, fills its `Counts`, stops when it diverges, and never
    replaces a good file by a bad one. It trains under `MultiWorkerMirroredStrategy`, and under any
    mirrored strategy it shards the rows of a `spec.dataset()`. Under XLA, it does not compile for a
    short last batch.

    Attributes:
        averaging: Over how many epochs `fit` averages the weights; 0 for none.
        report: How good it is, if `tfctr.train` has just made it. This is not saved.

    Examples:
        >>> spec = tfctr.FeatureSpec.infer(tfctr.datasets.synthetic_clicks(500), label="click")
        >>> inputs = spec.inputs()
        >>> pairs = tfctr.layers.FMInteraction()(tfctr.layers.FieldEmbedding(spec, 8)(inputs))
        >>> model = tfctr.Model(inputs, keras.layers.Activation("sigmoid")(pairs))
    """

    run_eagerly: bool
    jit_compile: bool
    averaging = 0.0
    report: Any = None
    _alone = False

    @property
    def distribute_strategy(self) -> Any:
        if self._alone:
            return _replicas.DEFAULT_STRATEGY
        return _replicas.for_keras(super().distribute_strategy)

    @property
    def losses(self) -> list[tf.Tensor]:
        return _replicas.own_losses(super().losses)

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """As in Keras. Under a mirrored strategy, each execution is one step."""
        super().compile(*args, **kwargs)
        inner = getattr(self.optimizer, "inner_optimizer", self.optimizer)
        if inner is not self.optimizer:
            self.optimizer.check_finite = check_finite
        if _replicas.is_mirrored(self.distribute_strategy):
            self.steps_per_execution = 1  # Keras's loop would run on into the next epoch's rows.
            if inner and inner.gradient_accumulation_steps:
                raise ValueError(
                    "`gradient_accumulation_steps` does not work on several replicas, as Keras "
                    "would sum their gradients inside a branch. Use a larger `batch_size`."
                )

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """Keras would not compile a loaded model whose class has a `compile` of its own."""
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.optimizer:
            self.optimizer.build(self.trainable_variables)

    def fit(self, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        """As in Keras, but `x` and `validation_data` may be any source, as well as batches.

        The scale of `sample_weight` and `class_weight` changes nothing, and both multiply the
        rows' own weights. If the training diverges, it stops with a `ValueError`.
        """
        call = _arguments(super().fit, args, kwargs)
        spec, strategy = _inputs.spec_of(self), self.distribute_strategy
        _inputs.encode_validation(spec, call)
        _inputs.encode(spec, call, labels=True)
        call["sample_weight"] = _inputs.normalized(call["sample_weight"])
        _counting.count(self, strategy, call)
        _inputs.weigh_classes(spec, call)
        call["sample_weight"] = _inputs.normalized(call["sample_weight"])
        if isinstance(train := call["x"], tf.data.Dataset):
            call["shuffle"] = False  # Keras would warn that it cannot.
        stop = StopOnDivergence(spec, train, call["validation_data"])
        rows = _replicas.shard_batches(strategy, call, "x", "steps_per_epoch")
        _replicas.shard_batches(strategy, call, "validation_data", "validation_steps")
        owner = functools.partial(_owner.describe, self, spec, rows or (train, call["y"]))
        first = [stop, AverageWeights(self.averaging)] if self.averaging else [stop]
        with _callbacks.for_fit(strategy, first, call["callbacks"], owner) as callbacks:
            return super().fit(**{**call, "callbacks": callbacks})

    def evaluate(self, *args: Any, **kwargs: Any) -> Any:
        """As in Keras, for any source too. All workers must call it, and get the same result."""
        call = _arguments(super().evaluate, args, kwargs)
        _inputs.encode(_inputs.spec_of(self), call, labels=True)
        call["sample_weight"] = _inputs.normalized(call["sample_weight"])
        _replicas.shard_batches(self.distribute_strategy, call, "x", "steps")
        return super().evaluate(**call)

    def predict(self, *args: Any, **kwargs: Any) -> Any:
        """As in Keras, for any source too, with a warning if its rows are far from training.

        Each of several workers predicts every row.
        """
        call = _arguments(super().predict, args, kwargs)
        source, spec = call["x"], _inputs.spec_of(self)
        _inputs.encode(spec, call, labels=False)
        if spec and call["x"] is not source:
            _inputs.warn_of_drift(spec, call["x"])
        if isinstance(call["x"], tf.data.Dataset) and call["x"].cardinality() == 0:
            return keras.tree.map_structure(
                lambda y: np.zeros((0, *y.shape[1:]), y.dtype), self.output
            )
        self._alone = _replicas.num_workers(self.distribute_strategy) > 1
        try:
            return super().predict(**call)
        finally:
            self._alone = False

    def save(self, filepath: Any, overwrite: bool = True, *args: Any, **kwargs: Any) -> None:
        """As in Keras, but a file is replaced whole or not at all, and only by a finite model."""
        if str(filepath).endswith((".h5", ".hdf5")):
            raise ValueError(f"Keras could not load {filepath}. Use a name that ends in .keras.")
        if getattr(self, "optimizer", None) and not self.optimizer.built:  # Loading will build it.
            with self.distribute_strategy.scope():
                self.optimizer.build(self.trainable_variables)
        self._write(filepath, overwrite, super().save, args, kwargs)

    def save_weights(
        self, filepath: Any, overwrite: bool = True, *args: Any, **kwargs: Any
    ) -> None:
        """As in Keras, with the guards of `save`."""
        self._write(filepath, overwrite, super().save_weights, args, kwargs)

    def _write(self, path: Any, overwrite: bool, save: Any, args: Any, kwargs: Any) -> None:
        if name := not_finite(self):
            raise ValueError(f"{path} was not written: `{name}` is not finite.")
        if str(path).startswith("hf://") or (not overwrite and tf.io.gfile.exists(path)):
            save(path, overwrite, *args, **kwargs)  # Keras uploads it, or asks.
        else:
            write_whole(path, lambda draft: save(draft, True, *args, **kwargs))

    def _trackable_children(self, save_type: str = "checkpoint", **kwargs: Any) -> Any:
        if save_type == "savedmodel" and _inputs.spec_of(self):
            raise ValueError(
                "This model takes encoded batches, so its own SavedModel could not score raw rows. "
                "Write one with tfctr.export(model, path)."
            )
        return super()._trackable_children(save_type, **kwargs)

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

    def _make_step(self, name: str, force: bool, xla: bool = True, predicts: bool = False) -> None:
        if getattr(self, name) is not None and not force:
            return
        make = getattr(super(), f"make_{name}")
        jit_compile = self.jit_compile
        self.jit_compile = jit_compile and xla
        make(force=True)
        self.jit_compile = jit_compile
        if self.jit_compile and self.steps_per_execution == 1 and not self.run_eagerly:
            compiled, self.run_eagerly = getattr(self, name), True
            make(force=True)
            self.run_eagerly = False
            setattr(self, name, StepByBatchSize(compiled, getattr(self, name), predicts))


def _arguments(method: Any, args: Any, kwargs: Any) -> _inputs.Arguments:
    """All arguments of a call, by name."""
    bound = inspect.signature(method).bind(*args, **kwargs)
    bound.apply_defaults()
    return {**bound.arguments.pop("kwargs", {}), **bound.arguments}
