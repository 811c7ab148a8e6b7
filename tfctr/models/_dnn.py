"""The plain deep model."""

import keras

from tfctr.models._base import ReadyModel
from tfctr.models._parts import Parts, Term
from tfctr.models._shared_options import DeepOptions


@keras.saving.register_keras_serializable("tfctr")
class DNN(ReadyModel):
    """An MLP over the joined embeddings.

        logit = w · MLP(x_0),  x_0 = [v_1 … v_f]

    Examples:
        >>> spec = tfctr.FeatureSpec.infer(tfctr.datasets.synthetic_clicks(200), label="click")
        >>> tfctr.models.DNN(spec, hidden_units=[64, 32]).output.shape
        (None, 1)
    """

    Options = DeepOptions

    @staticmethod
    def terms(parts: Parts) -> list[Term]:
        return [parts.logit(parts.mlp(parts.x0))]
