"""The area under the ROC curve."""

from typing import Any

import keras
import tensorflow as tf

from tfctr.metrics._sums import columns

_BINS = 16_384
_MAX_LOGIT = 17.0  # Past this, a float32 probability is 1.


@keras.saving.register_keras_serializable("tfctr")
class AUC(keras.metrics.Metric):
    """The weighted area under the ROC curve of probabilities, accurate at any click rate.

    Keras's AUC cuts [0, 1] into 200 even bins, and at a click rate of 0.5% most rows share the
    first few. This one has 16,384 bins that are even in the logit. With one class only it is 0.5.

    Examples:
        >>> float(tfctr.metrics.AUC()([0, 1, 0, 1], [0.001, 0.002, 0.003, 0.004]))
        0.75
    """

    def __init__(self, name: str = "auc", **kwargs: Any) -> None:
        super().__init__(name=name, **kwargs)
        self._direction = "up"  # Tells callbacks with `mode="auto"` that more is better.
        # In float32, a bin would stop counting at 16 million rows.
        self.histogram = self.add_variable((_BINS, 2), "zeros", dtype="float64", name="histogram")

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        y, p, weights = columns(y_true, y_pred, sample_weight)
        counts = tf.stack([1 - y, y], axis=1) * weights[:, None]
        position = (tf.math.log(p) - tf.math.log1p(-p) + _MAX_LOGIT) / (2 * _MAX_LOGIT)
        bins = tf.cast(tf.clip_by_value(position * _BINS, 0, _BINS - 1), tf.int32)
        self.histogram.assign_add(tf.math.unsorted_segment_sum(counts, bins, _BINS))

    def result(self) -> tf.Tensor:
        negatives, positives = tf.unstack(self.histogram.value, axis=1)
        wins = tf.reduce_sum(positives * (tf.cumsum(negatives) - negatives / 2))
        pairs = tf.reduce_sum(positives) * tf.reduce_sum(negatives)
        return tf.cast(tf.where(pairs > 0, wins / pairs, 0.5), self.dtype)
