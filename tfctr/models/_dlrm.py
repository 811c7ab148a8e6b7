"""DLRM."""

import keras

from tfctr import layers
from tfctr._utils import _checks
from tfctr.layers._mlp import checked_units
from tfctr.models._base import ReadyModel
from tfctr.models._options import Option
from tfctr.models._parts import Parts, Term
from tfctr.models._shared_options import WIDE, DeepOptions


@keras.saving.register_keras_serializable("tfctr")
class DLRM(ReadyModel):
    """An MLP over the `DotInteraction` of the fields and of one vector for all the numbers.

    A bottom MLP makes that vector, which also feeds the top one, of the dense features and the
    ranks of bucketed numbers. Without any, it is a constant.

    Examples:
        >>> spec = tfctr.FeatureSpec.infer(tfctr.datasets.synthetic_clicks(200), label="click")
        >>> tfctr.models.DLRM(spec, embedding_dim=8).output.shape
        (None, 1)

    Reference:
        Naumov et al. 2019, "Deep Learning Recommendation Model", arXiv:1906.00091.
    """

    class Options(DeepOptions):
        bottom_units = Option(
            "The bottom MLP's hidden widths.", None, checked_units, lambda o: (64,)
        )
        max_fields = Option("More fields are first mixed down to so many.", WIDE, _checks.integer)
        embed_dense = None

    @staticmethod
    def terms(parts: Parts) -> list[Term]:
        o, numbers = parts.options, parts.ranks
        if any(field.is_dense for field in o.spec.fields):
            numbers = [layers.DenseFeatures(o.spec, name="dense_features")(parts.inputs), *numbers]
        v = parts.mixed_fields(o.max_fields)
        if numbers:
            z = parts.mlp(parts.join(numbers), "bottom_", (*o.bottom_units, o.embedding_dim))
        else:
            z = keras.ops.ones_like(v[:, 0])
        v = keras.ops.concatenate([keras.ops.expand_dims(z, 1), v], axis=1)
        pairs = layers.DotInteraction(dtype=o.policy, name="pairs")(v)
        return [parts.logit(parts.mlp(parts.join([z, pairs, *parts.memory])))]
