"""PLE."""

import itertools

import keras
from keras import KerasTensor

from tfctr import layers
from tfctr._utils import _checks
from tfctr.models._base import ReadyModel
from tfctr.models._histories import attended
from tfctr.models._options import Option
from tfctr.models._parts import Parts, Term
from tfctr.models._towers import TowerOptions, towers


@keras.saving.register_keras_serializable("tfctr")
class PLE(ReadyModel):
    """Progressive Layered Extraction: `MMoE` with further experts that only one label's gate sees.

    `hidden_units` are an expert's. Histories are weighed as in `DIN`.

    Examples:
        >>> log = {"item": ["a", "b"] * 2, "click": [1, 0, 1, 1], "buy": [1, None, 0, 0]}
        >>> tfctr.models.PLE(tfctr.FeatureSpec.infer(log, ["click", "buy"])).output["buy"].shape
        (None, 1)

    Reference:
        Tang et al. 2020, "Progressive Layered Extraction (PLE)".
    """

    class Options(TowerOptions):
        num_shared_experts = Option("The experts that all labels share.", 2, _checks.integer)
        num_private_experts = Option("Those of each label.", 1, _checks.integer)
        num_levels = Option("How many such levels feed one another.", 1, _checks.integer)
        hidden_units = TowerOptions.hidden_units.with_rule(lambda o: (64,))

    @staticmethod
    def terms(parts: Parts) -> list[Term]:
        o = parts.options

        def experts(x: KerasTensor, count: int, name: str) -> list[KerasTensor]:
            return [parts.mlp(x, f"{name}_{k}_") for k in range(count)]

        def mixed(x: KerasTensor, among: list[KerasTensor], name: str) -> KerasTensor:
            return layers.ExpertGate(dtype=parts.policy_for(x), name=name)(x, among)

        common, matches = attended(parts)
        each = [common] * len(o.targets)
        for level in range(o.num_levels):
            shared = experts(common, o.num_shared_experts, f"shared_{level}")
            private = [
                experts(x, o.num_private_experts, f"private_{level}_{i}")
                for i, x in enumerate(each)
            ]
            each = [mixed(x, private[i] + shared, f"gate_{level}_{i}") for i, x in enumerate(each)]
            if level + 1 < o.num_levels:
                common = mixed(common, [*itertools.chain(*private), *shared], f"gate_{level}")
        return [towers(parts, each), *matches]
