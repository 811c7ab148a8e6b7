"""AutoInt."""

import keras

from tfctr import layers
from tfctr._utils import _checks
from tfctr.models._base import ReadyModel
from tfctr.models._options import Option
from tfctr.models._parts import Parts, Term
from tfctr.models._shared_options import WIDE, DeepOptions


@keras.saving.register_keras_serializable("tfctr")
class AutoInt(ReadyModel):
    """AutoInt, which learns crosses by self-attention over the fields, beside an MLP.

        v_{l+1} = relu(SelfAttention(v_l) + v_l W_l)

    That is the paper's AutoInt+. With `hidden_units=()` the MLP is left out.

    Examples:
        >>> spec = tfctr.FeatureSpec.infer(tfctr.datasets.synthetic_clicks(200), label="click")
        >>> tfctr.models.AutoInt(spec).output.shape
        (None, 1)

    Reference:
        Song et al. 2019, "AutoInt", arXiv:1810.11921.
    """

    class Options(DeepOptions):
        num_layers = Option("How many layers of attention.", 2, _checks.integer)
        num_heads = Option("The heads of each.", 2, _checks.integer)
        head_dim = Option("The width of a head.", 8, _checks.integer)
        max_fields = Option("More fields are first mixed down to so many.", WIDE, _checks.integer)

    @staticmethod
    def terms(parts: Parts) -> list[Term]:
        o = parts.options
        v, heads = parts.mixed_fields(o.max_fields), (o.num_heads, o.head_dim)
        for i in range(o.num_layers):
            gathered = layers.SelfAttention(*heads, dtype=o.policy, name=f"attention_{i}")(v)
            residual = keras.layers.Dense(
                gathered.shape[2], use_bias=False, dtype=o.policy, name=f"residual_{i}"
            )
            v = keras.ops.relu(gathered + residual(v))
        deep = [parts.mlp(parts.x0)] if o.hidden_units else parts.memory
        return [parts.logit(parts.join([parts.flat(v), *deep]))]
