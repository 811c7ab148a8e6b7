"""DIN."""

import keras

from tfctr.models._base import ReadyModel
from tfctr.models._histories import AttentionOptions, attended, require_history
from tfctr.models._parts import Parts, Term


@keras.saving.register_keras_serializable("tfctr")
class DIN(ReadyModel):
    """The Deep Interest Network: an MLP over `x_0` and the `TargetAttention` of each history.

    A history is a `tfctr.Sequence` that shares the rows of the candidate's column. The MLP also
    gets the product of the attention's result with the candidate.

    Reference:
        Zhou et al. 2018, "Deep Interest Network", arXiv:1706.06978.
    """

    Options = AttentionOptions

    @staticmethod
    def terms(parts: Parts) -> list[Term]:
        require_history(parts.options.spec, "DIN")
        return [parts.logit(parts.mlp(attended(parts)))]
