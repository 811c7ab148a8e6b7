"""MMoE."""

import keras

from tfctr import layers
from tfctr._utils import _checks
from tfctr.models._base import ReadyModel
from tfctr.models._histories import attended
from tfctr.models._options import Option
from tfctr.models._parts import Parts, Term
from tfctr.models._towers import TowerOptions, towers


@keras.saving.register_keras_serializable("tfctr")
class MMoE(ReadyModel):
    """Expert MLPs that all labels share. Each label has an `ExpertGate` over them, and a tower.

        y_k = tower_k(Σ_i softmax(x W_k)_i expert_i(x))

    `hidden_units` are an expert's. Histories are weighed as in `DIN`.

    Examples:
        >>> log = {"item": ["a", "b"] * 2, "click": [1, 0, 1, 1], "buy": [1, None, 0, 0]}
        >>> tfctr.models.MMoE(tfctr.FeatureSpec.infer(log, ["click", "buy"])).output["buy"].shape
        (None, 1)

    Reference:
        Ma et al. 2018, "Modeling Task Relationships in Multi-task Learning with Multi-gate
        Mixture-of-Experts".
    """

    class Options(TowerOptions):
        num_experts = Option("How many experts.", 4, _checks.integer)
        hidden_units = TowerOptions.hidden_units.with_rule(lambda o: (64,))

    @staticmethod
    def terms(parts: Parts) -> list[Term]:
        x, matches = attended(parts)
        experts = [parts.mlp(x, f"expert_{k}_") for k in range(parts.options.num_experts)]
        gates = (layers.ExpertGate(dtype=parts.policy_for(x), name=n) for n in parts.names("gate"))
        return [towers(parts, [gate(x, experts) for gate in gates]), *matches]
