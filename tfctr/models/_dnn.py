"""The plain deep model."""

import keras

from tfctr.models._base import ReadyModel
from tfctr.models._parts import Parts, Term
from tfctr.models._shared_options import DeepOptions


@keras.saving.register_keras_serializable("tfctr")
class DNN(ReadyModel):
    """An MLP over the joined embeddings."""

    Options = DeepOptions

    @staticmethod
    def terms(parts: Parts) -> list[Term]:
        return [parts.logit(parts.mlp(parts.x0))]
