"""DeepFM."""

import keras

from tfctr.models._base import ReadyModel
from tfctr.models._parts import Parts, Term
from tfctr.models._shared_options import DeepOptions, LinearOptions, short_path_l2


@keras.saving.register_keras_serializable("tfctr")
class DeepFM(ReadyModel):
    """A factorization machine plus an MLP over the same embeddings.

        logit = FM(x) + w · MLP(x_0)

    Examples:
        >>> spec = tfctr.FeatureSpec.infer(tfctr.datasets.synthetic_clicks(200), label="click")
        >>> tfctr.models.DeepFM(spec, dropout=0.1).output.shape
        (None, 1)

    Reference:
        Guo et al. 2017, "DeepFM".
    """

    class Options(DeepOptions, LinearOptions):
        dense_l2 = DeepOptions.dense_l2.with_rule(short_path_l2)

    @staticmethod
    def terms(parts: Parts) -> list[Term]:
        return [parts.linear(), parts.fm(), parts.logit(parts.mlp(parts.x0))]
