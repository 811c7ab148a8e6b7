"""FinalMLP."""

import functools
from typing import Any

import keras
from keras import KerasTensor

from tfctr import layers
from tfctr._utils import _checks
from tfctr.layers._mlp import checked_units
from tfctr.models._base import ReadyModel
from tfctr.models._options import Option
from tfctr.models._parts import Parts, Term
from tfctr.models._shared_options import DeepOptions, by_values


def _contexts(name: str, value: Any) -> tuple[tuple[str, ...], ...]:
    if not isinstance(value, list | tuple) or len(value) != 2 or not all(value):
        raise _checks.invalid(name, "two lists of fields, such as [['user'], ['item']]", value)
    return tuple((own,) if isinstance(own, str) else tuple(own) for own in value)


@keras.saving.register_keras_serializable("tfctr")
class FinalMLP(ReadyModel):
    """Two MLPs, each on its own gated copy of `x_0`, joined by a `BilinearFusion`.

    A copy is `x_0 ⊙ 2 sigmoid(g)`, where `g` is a small MLP of the embeddings of a few fields.

    Examples:
        >>> spec = tfctr.FeatureSpec.infer(tfctr.datasets.synthetic_clicks(200), label="click")
        >>> tfctr.models.FinalMLP(spec, embedding_dim=8).output.shape
        (None, 1)

    Reference:
        Mao et al. 2023, "FinalMLP", arXiv:2304.00902.
    """

    class Options(DeepOptions):
        second_units = Option("The widths of the second MLP.", None, checked_units, lambda o: (64,))
        contexts = Option(
            "The fields that each MLP's gate reads. By default the two with the most values.",
            check=_contexts,
            rule=lambda o: [field.name for field in (2 * by_values(o.spec))[:2]],
        )
        gate_units = Option("The hidden width of a gate.", 64, _checks.integer)
        num_heads = Option("The heads of the fusion.", 4, _checks.integer)
        hidden_units = DeepOptions.hidden_units.with_rule(lambda o: (256,))

    @staticmethod
    def terms(parts: Parts) -> list[Term]:
        o, x0 = parts.options, parts.x0

        def stream(name: str, context: tuple[str, ...], units: tuple[int, ...]) -> KerasTensor:
            g = parts.join([parts.embedding.field(parts.slots, field) for field in context])
            g = keras.layers.Dense(o.gate_units, "relu", dtype=o.policy, name=f"{name}_context")(g)
            gate = keras.layers.Dense(x0.shape[1], "sigmoid", dtype=o.policy, name=f"{name}_gate")
            return parts.mlp(2 * gate(g) * x0, f"{name}_", units)

        streams = map(stream, ("first", "second"), o.contexts, (o.hidden_units, o.second_units))
        fusion = functools.partial(layers.BilinearFusion, o.num_heads, dtype=o.policy)
        return [parts.term("fusion", fusion, list(streams))]
