"""Metrics that compare predictions with the observed click rate."""

from typing import Any

import keras
import tensorflow as tf


class _Sums(keras.metrics.Metric):
    """Keeps the weighted sums of 1, the label, the prediction and the log loss."""

    def __init__(self, name: str, **kwargs: Any) -> None:
        super().__init__(name=name, **kwargs)
        self.sums = self.add_variable((4,), "zeros", dtype="float64", name="sums")

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        y, p, weights = columns(y_true, y_pred, sample_weight)
        terms = tf.stack([tf.ones_like(y), y, p, _entropy(y, p)])
        self.sums.assign_add(tf.reduce_sum(terms * weights, axis=1))


@keras.saving.register_keras_serializable("tfctr")
class NormalizedEntropy(_Sums):
    """The log loss over that of always predicting the click rate. Below 1, a model is of some use.

    With one class only, that baseline is perfect, and the result is very large.

    Examples:
        >>> round(float(tfctr.metrics.NormalizedEntropy()([0, 0, 0, 1], [0.25] * 4)), 4)
        1.0
    """

    def __init__(self, name: str = "normalized_entropy", **kwargs: Any) -> None:
        super().__init__(name, **kwargs)
        self._direction = "down"

    def result(self) -> tf.Tensor:
        total, clicks, _, loss = tf.unstack(self.sums.value)
        rate = tf.math.divide_no_nan(clicks, total)
        return tf.cast(tf.math.divide_no_nan(loss, total * _entropy(rate, rate)), self.dtype)


@keras.saving.register_keras_serializable("tfctr")
class Calibration(_Sums):
    """Predicted clicks over observed ones, which should be near 1. It is 0 until there is a click.

    Examples:
        >>> float(tfctr.metrics.Calibration()([0, 0, 0, 1], [0.5] * 4))
        2.0
    """

    def __init__(self, name: str = "calibration", **kwargs: Any) -> None:
        super().__init__(name, **kwargs)

    def result(self) -> tf.Tensor:
        _, clicks, predicted, _ = tf.unstack(self.sums.value)
        return tf.cast(tf.math.divide_no_nan(predicted, clicks), self.dtype)


def columns(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[tf.Tensor, ...]:
    """A metric's arguments as flat float64."""
    weights = 1.0 if sample_weight is None else sample_weight
    return tuple(tf.reshape(tf.cast(x, tf.float64), [-1]) for x in (y_true, y_pred, weights))


def _entropy(y: tf.Tensor, p: tf.Tensor) -> tf.Tensor:
    p = tf.clip_by_value(p, keras.config.epsilon(), 1 - keras.config.epsilon())
    return -y * tf.math.log(p) - (1 - y) * tf.math.log1p(-p)
