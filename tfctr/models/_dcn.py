"""DCN."""

from collections.abc import Callable

import keras

from tfctr._utils import _checks
from tfctr.layers import CrossLayer
from tfctr.models._base import ReadyModel
from tfctr.models._options import Option, one_of
from tfctr.models._parts import Parts, Term
from tfctr.models._shared_options import DeepOptions, short_path_l2


class CrossOptions(DeepOptions):
    num_cross_layers = Option("The depth of the cross network.", 3, _checks.integer)
    structure = Option(
        'Whether it runs beside the MLP or feeds it (`"stacked"`).',
        "parallel",
        one_of("parallel", "stacked"),
    )
    dense_l2 = DeepOptions.dense_l2.with_rule(
        lambda o: short_path_l2(o) if o.structure == "parallel" else 0
    )


def deep_and_cross(parts: Parts, cross_layer: Callable[..., keras.layers.Layer]) -> Term:
    """The logit of a cross network and an MLP, side by side or one after the other.

    Counts pass the cross network by: crossing them costs much, and gains nothing.
    """
    options = parts.options
    x = x0 = parts.x0_without_counts
    for i in range(options.num_cross_layers):
        x = cross_layer(name=f"cross_{i}", dtype=parts.policy_for(x0))(x0, x)
    if options.structure == "stacked" or not options.hidden_units:
        return parts.logit(parts.mlp(parts.join([x, *parts.counts])))
    return parts.logit(parts.join([x, *parts.counts, parts.mlp(parts.x0)]))


@keras.saving.register_keras_serializable("tfctr")
class DCN(ReadyModel):
    """The Deep & Cross Network, which learns crosses by `CrossLayer`s beside an MLP.

        x_{l+1} = x_0 (x_l · w_l) + b_l + x_l;  logit = w · [x_L, MLP(x_0)]

    Examples:
        >>> spec = tfctr.FeatureSpec.infer(tfctr.datasets.synthetic_clicks(200), label="click")
        >>> tfctr.models.DCN(spec, num_cross_layers=2).output.shape
        (None, 1)

    Reference:
        Wang et al. 2017, "Deep & Cross Network for Ad Click Predictions", arXiv:1708.05123.
    """

    Options = CrossOptions

    @staticmethod
    def terms(parts: Parts) -> list[Term]:
        return [deep_and_cross(parts, CrossLayer)]
