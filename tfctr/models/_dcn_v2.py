"""DCN-V2."""

import functools

import keras

from tfctr._utils import _checks
from tfctr.layers import CrossLayerV2
from tfctr.models._base import ReadyModel
from tfctr.models._dcn import CrossOptions, deep_and_cross
from tfctr.models._options import Option
from tfctr.models._parts import Parts, Term
from tfctr.models._shared_options import WIDE


@keras.saving.register_keras_serializable("tfctr")
class DCNv2(ReadyModel):
    """DCN-V2, which learns crosses of bounded degree by `CrossLayerV2`s beside an MLP.

        x_{l+1} = x_0 ⊙ (x_l W_l + b_l) + x_l;  logit = w · [x_L, MLP(x_0)]

    Examples:
        >>> spec = tfctr.FeatureSpec.infer(tfctr.datasets.synthetic_clicks(200), label="click")
        >>> tfctr.models.DCNv2(spec, projection_dim=8, num_experts=2).output.shape
        (None, 1)

    Reference:
        Wang et al. 2021, "DCN V2", arXiv:2008.13535.
    """

    class Options(CrossOptions):
        projection_dim = Option(
            "The rank of each cross layer or expert; None is full rank, as is the default up "
            f"to {WIDE} fields.",
            "auto",
            _checks.optional_integer,
            lambda o: None if len(o.spec.fields) <= WIDE else 64,
        )
        num_experts = Option("How many low-rank experts each layer mixes.", 1, _checks.integer)
        expert_activation = Option('Makes the experts non-linear, as with `"tanh"`.')
        gate = Option('How they are weighed: `"softmax"`, `"sigmoid"` or `"constant"`.', "softmax")

    @staticmethod
    def terms(parts: Parts) -> list[Term]:
        o = parts.options
        experts = {"expert_activation": o.expert_activation, "gate": o.gate}
        cross_layer = functools.partial(CrossLayerV2, o.projection_dim, o.num_experts, **experts)
        return [deep_and_cross(parts, cross_layer)]
