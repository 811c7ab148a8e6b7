"""The factorization machine."""

import keras

from tfctr.models._base import ReadyModel
from tfctr.models._parts import Parts, Term
from tfctr.models._shared_options import EmbeddingOptions, LinearOptions


@keras.saving.register_keras_serializable("tfctr")
class FM(ReadyModel):
    """A factorization machine, which scores a pair of values by their embeddings.

        logit = w0 + Σ_i w_i x_i + Σ_{i<j} ⟨v_i, v_j⟩ x_i x_j

    The sum is exact: it covers continuous numbers, and the pairs within a list. With `hcnet`, a
    linear map of its vectors is added.

    Examples:
        >>> spec = tfctr.FeatureSpec.infer(tfctr.datasets.synthetic_clicks(200), label="click")
        >>> tfctr.models.FM(spec, embedding_dim=8).output.shape
        (None, 1)

    Reference:
        Rendle 2010, "Factorization Machines".
    """

    class Options(EmbeddingOptions, LinearOptions):
        learning_rate = LinearOptions.learning_rate.with_rule(
            lambda o: 1e-3 if o.is_sparse else 1e-2
        )

    @staticmethod
    def terms(parts: Parts) -> list[Term]:
        return [parts.linear(), parts.fm(), *map(parts.logit, parts.memory)]
