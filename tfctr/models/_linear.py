"""Logistic regression."""

import keras

from tfctr.models._base import ReadyModel
from tfctr.models._parts import Parts, Term
from tfctr.models._shared_options import LinearOptions


@keras.saving.register_keras_serializable("tfctr")
class Linear(ReadyModel):
    """Logistic regression, the baseline that learns one weight for each value.

        logit = w0 + Σ_i w_i x_i

    Examples:
        >>> spec = tfctr.FeatureSpec.infer(tfctr.datasets.synthetic_clicks(200), label="click")
        >>> tfctr.models.Linear(spec).output.shape
        (None, 1)
    """

    class Options(LinearOptions):
        learning_rate = LinearOptions.learning_rate.with_rule(
            lambda o: 3e-3 if o.is_sparse else 1e-2
        )

    @staticmethod
    def terms(parts: Parts) -> list[Term]:
        return [parts.linear()]
