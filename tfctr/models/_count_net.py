"""The network that `tfctr.train` builds around counts."""

import keras

from tfctr import layers
from tfctr.models._base import ReadyModel
from tfctr.models._parts import Parts, Term
from tfctr.models._shared_options import DeepOptions, can_count


@keras.saving.register_keras_serializable("tfctr")
class CountNet(ReadyModel):
    """A small MLP over the embeddings, the counts, FM's products and the ranks of numbers.

    The products enter as a vector, `Σ_{i<j} v_i ⊙ v_j`, as in NFM (He and Chua 2017).

    Examples:
        >>> spec = tfctr.FeatureSpec.infer(tfctr.datasets.synthetic_clicks(200), label="click")
        >>> tfctr.models.CountNet(spec, embedding_dim=8).output.shape
        (None, 1)
    """

    class Options(DeepOptions):
        hidden_units = DeepOptions.hidden_units.with_rule(lambda o: (128, 128))
        counts = DeepOptions.counts.with_rule(can_count)

    @staticmethod
    def terms(parts: Parts) -> list[Term]:
        products = layers.FMInteraction(keep_dim=True, dtype=parts.options.policy, name="fm")
        x = parts.join([parts.x0, 2 * products(parts.fields), *parts.ranks])
        return [parts.logit(parts.mlp(x))]
