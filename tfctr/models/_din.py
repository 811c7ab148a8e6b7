"""DIN."""

import keras

from tfctr.models._base import ReadyModel
from tfctr.models._histories import AttentionOptions, attended, require_history
from tfctr.models._parts import Parts, Term

_FEW_FIELDS = 8


@keras.saving.register_keras_serializable("tfctr")
class DIN(ReadyModel):
    """The Deep Interest Network: an MLP over `x_0` and the `TargetAttention` of each history.

        interest = Σ_j a(e_j, e_candidate) e_j

    A history is a `tfctr.Sequence` that shares the rows of the candidate's column. Beyond the
    paper, the weights add up to 1 and favour recent items, and the product of their sum with the
    candidate feeds both the MLP and the logit.

    Examples:
        >>> log = {"item": ["a", "b"] * 2, "seen": ["b", "a|b", "", "a"], "click": [1, 0, 0, 1]}
        >>> features = [tfctr.Categorical("item"), tfctr.Sequence("seen", share="item")]
        >>> tfctr.models.DIN(tfctr.FeatureSpec(features, "click").adapt(log)).output.shape
        (None, 1)

    Reference:
        Zhou et al. 2018, "Deep Interest Network", arXiv:1706.06978.
    """

    class Options(AttentionOptions):
        hidden_units = AttentionOptions.hidden_units.with_rule(lambda o: (128,))
        batch_norm = AttentionOptions.batch_norm.with_rule(lambda o: False)
        embedding_dim = AttentionOptions.embedding_dim.with_rule(
            lambda o: 32 if len(o.spec.fields) <= _FEW_FIELDS else 16
        )
        embedding_l2 = AttentionOptions.embedding_l2.with_rule(
            lambda o: o.penalty(sparse=50, otherwise=50)
        )
        learning_rate = AttentionOptions.learning_rate.with_rule(lambda o: 3e-3)

    @staticmethod
    def terms(parts: Parts) -> list[Term]:
        require_history(parts.options.spec, "DIN")
        x, matches = attended(parts)
        return [parts.logit(parts.mlp(x)), *matches]
