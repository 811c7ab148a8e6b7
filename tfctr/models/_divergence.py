"""Stops a training whose numbers are no longer finite, and says why."""

import math
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfctr.features._spec import FeatureSpec
from tfctr.models._slabs import slabs

_CHECK_STEPS = 100  # Reading the loss waits for the device.
_SEARCHED_BATCHES = 10_000
_TOO_LARGE = 1e4  # Far beyond any scaled input, and near the end of float16.


def not_finite(model: keras.Model) -> str | None:
    """Names a weight, or a part of the optimizer's state, that is infinite or NaN."""
    optimizer = getattr(model, "optimizer", None)
    for variable in [*model.weights, *(optimizer.variables if optimizer else ())]:
        floats = slabs(variable) if "float" in variable.dtype else ()
        if not all(math.isfinite(tf.reduce_sum(slab.read())) for slab in floats):
            return variable.path
    return None


class StopOnDivergence(keras.callbacks.Callback):
    """Raises a `ValueError`. It reads only what all workers share, so they stop at the same step.

    Args:
        spec: The model's, if it has one.
        train: What `fit` trains on, which is searched for the cause.
        valid: The same for the validation rows.
    """

    def __init__(self, spec: FeatureSpec | None, train: Any, valid: Any) -> None:
        super().__init__()
        self._spec, self._train, self._valid = spec, train, valid
        self._epoch = 0

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch = epoch

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if batch and batch % _CHECK_STEPS == 0:
            self._check_loss(self.model.get_metrics_result(), "loss", self._train)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._check_loss(logs, "loss", self._train)
        if name := not_finite(self.model):
            raise self._error(name, self._train)
        self._check_loss(logs, "val_loss", self._valid)

    def _check_loss(self, logs: Mapping[str, Any], name: str, data: Any) -> None:
        if not math.isfinite(logs.get(name, 0)):
            raise self._error(name, data)

    def _error(self, name: str, data: Any) -> ValueError:
        cause = self._extreme_input(data) or "Try a lower learning rate."
        return ValueError(
            f"Training diverged in epoch {self._epoch + 1}: `{name}` is not finite. {cause}"
        )

    def _extreme_input(self, data: Any) -> str | None:
        if self._spec is None:
            return None
        if not isinstance(data, tf.data.Dataset):
            data = [data]
        elif data.cardinality() < 0:  # It may never end.
            data = data.take(_SEARCHED_BATCHES)
        for batch in data:
            x = batch[0] if isinstance(batch, tuple | list) else batch
            if not isinstance(x, Mapping) or "values" not in x:
                return None
            sizes = np.abs(x["values"]).max(axis=0, initial=0)
            if not sizes[slot := int(sizes.argmax())] < _TOO_LARGE:
                field = next(f for f in self._spec.fields if slot in f.slots)
                return (
                    f"The field {field.name!r} holds a number of size {sizes[slot]:.3g}. Mend "
                    "those rows, scale the column, or leave it out."
                )
        return None
