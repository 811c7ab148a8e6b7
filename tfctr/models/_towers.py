"""What the models with a network for each label share."""

from collections.abc import Mapping
from typing import Any

from keras import KerasTensor

from tfctr._utils import _checks
from tfctr.layers._mlp import checked_units
from tfctr.models._histories import AttentionOptions
from tfctr.models._options import Option
from tfctr.models._parts import Parts, Term


def _loss_weights(name: str, value: Any) -> dict[str, float]:
    if not isinstance(value, Mapping):
        raise _checks.invalid(name, "a dict by label, such as {'like': 2}", value)
    return {label: _checks.number(name, weight) for label, weight in value.items()}


class TowerOptions(AttentionOptions):
    """The keywords of `towers`."""

    tower_units = Option(
        "The widths of each label's own layers.", None, checked_units, lambda o: (32,)
    )
    loss_weights = Option(
        "What each label's loss is multiplied by, as a dict. By default 1.",
        None,
        _loss_weights,
        lambda o: {},
    )


def towers(parts: Parts, inputs: list[KerasTensor]) -> Term:
    """Each label's logit, from an MLP of its own on its input."""
    names = zip(parts.names("tower"), parts.names("logit"), inputs, strict=True)
    units = parts.options.tower_units
    return [parts.dense(parts.mlp(x, f"{tower}_", units), logit) for tower, logit, x in names]
