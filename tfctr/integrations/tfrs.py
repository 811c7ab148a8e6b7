"""tfctr's models inside TensorFlow Recommenders, which needs `tfctr[tfrs]`.

TFRS is written for Keras 2, so set `TF_USE_LEGACY_KERAS=1` before TensorFlow is imported.
"""

import functools
from typing import Any

import keras
import tensorflow as tf

from tfctr._utils import _optional
from tfctr.data._dataset import Batches
from tfctr.models._counting import counts_of

_tf_keras: Any = _optional.require("tf_keras", "tfrs")
_tfrs: Any = _optional.require("tensorflow_recommenders", "tfrs")

__all__ = ["ModelLayer", "RankingModel"]


class ModelLayer(_tf_keras.layers.Layer):
    """A Keras 3 model as a Keras 2 layer, for your own `tfrs.Model`.

    The two share their variables, so after training, save or export the Keras 3 model itself. Its
    penalties are this layer's losses.

    Args:
        model: A ready model, or your own functional one.
    """

    def __init__(self, model: keras.Model, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        # Keras 2 would try to track the model, and fail on it. It does not look into a partial.
        self._call_model = functools.partial(_call, model)
        self._shared = [variable.value for variable in model.weights]

    def call(self, inputs: Any, training: bool = False) -> tf.Tensor:
        outputs, losses = self._call_model(inputs, training)
        for loss in losses:
            self.add_loss(loss)
        return outputs


class RankingModel(_tfrs.Model):
    """A `tfrs.Model` that trains a model on the batches of `spec.dataset()`, weights included.

    Args:
        model: A ready model, or your own functional one.
        task: By default `tfrs.tasks.Ranking()`, which is the log loss of probabilities.
    """

    def __init__(self, model: keras.Model, task: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scorer = ModelLayer(model)
        self.task = task or _tfrs.tasks.Ranking()
        self._count = functools.partial(_count, model)

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        """As in Keras 2, after any counts have taken in the rows of a `spec.dataset()`."""
        self._count(x)
        return super().fit(x, *args, **kwargs)

    def call(self, inputs: Any, training: bool = False) -> tf.Tensor:
        return self.scorer(inputs, training=training)

    def compute_loss(self, inputs: Any, training: bool = False) -> tf.Tensor:
        x, labels, weights = keras.utils.unpack_x_y_sample_weight(inputs)
        return self.task(labels, self(x, training=training), sample_weight=weights)


def _count(model: keras.Model, batches: Any) -> None:
    for layer in counts_of(model) if isinstance(batches, Batches) else ():
        layer.update(batches)


def _call(model: keras.Model, inputs: Any, training: bool) -> tuple[tf.Tensor, list[tf.Tensor]]:
    return model(inputs, training=training), model.losses
