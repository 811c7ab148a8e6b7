"""The keywords of the ready models: checked, completed with defaults, and saved."""

import types
from collections.abc import Callable, Mapping
from typing import Any, Literal

import keras
import numpy as np

from tfctr._utils import _checks
from tfctr.features._spec import FeatureSpec
from tfctr.layers import HCNet
from tfctr.layers._spec_layer import checked_spec
from tfctr.models import _defaults

Task = Literal["binary", "regression"]
Structure = Literal["parallel", "stacked"]


class Options(types.SimpleNamespace):
    """A model's arguments as attributes, where `None` has given way to the rule in `_defaults`.

    The config holds the values that the rules gave, so a saved model does not depend on them.
    """

    def __init__(self, model: str, arguments: Mapping[str, Any]) -> None:
        spec = checked_spec(arguments["spec"])
        if unknown := arguments["kwargs"].keys() - {"name", "trainable"}:
            known = ", ".join(name for name in arguments if name in _CHECKS)
            raise TypeError(f"{model} takes the keywords {known}. Received: {min(unknown)}")
        super().__init__(spec=spec)
        for name, check in _CHECKS.items():
            if name in arguments:
                value = arguments[name]
                if value is None and name in _defaults.RULES:
                    value = _defaults.RULES[name](model, self)
                setattr(self, name, check(name, value))
                if name == "task":
                    _check_label(spec, self.task)
        if (hcnet := getattr(self, "hcnet", None)) is not None:
            self.hcnet = _own_copy(hcnet, spec)

    def get_config(self) -> dict[str, Any]:
        config = {**vars(self), "spec": self.spec.to_json()}
        return {name: keras.saving.serialize_keras_object(value) for name, value in config.items()}


def arguments_from_config(config: dict[str, Any]) -> dict[str, Any]:
    arguments = {name: keras.saving.deserialize_keras_object(v) for name, v in config.items()}
    return {**arguments, "spec": FeatureSpec.from_json(config["spec"])}


def _check_label(spec: FeatureSpec, task: Task) -> None:
    if spec.label is None or (label := spec.label_statistics) is None:
        return
    if task == "binary":
        label.require_binary(spec.label)
    elif label.signed:
        raise _checks.invalid("task", "'binary' for a label of -1 and 1, read as 0 and 1", task)


def _own_copy(hcnet: HCNet, spec: FeatureSpec) -> HCNet:
    """A new layer with the same settings, and with positions for the names of its key fields."""
    config = hcnet.get_config()
    del config["dtype"]
    positions = {name: i for i, name in enumerate(spec.field_names)}
    if fields := config["key_fields"]:
        if any(isinstance(field, str) and field not in positions for field in fields):
            raise _checks.invalid("key_fields", f"among the fields {spec.field_names}", fields)
        config["key_fields"] = [positions.get(field, field) for field in fields]
    return type(hcnet).from_config({**config, "name": "hcnet"})


def _units(name: str, value: Any) -> tuple[int, ...]:
    if isinstance(value, str) or not np.iterable(value):
        raise _checks.invalid(name, "a list of layer widths, such as (256, 256)", value)
    return tuple(_checks.integer(name, units) for units in value)


def _rate(name: str, value: Any) -> Any:
    if isinstance(value, keras.optimizers.schedules.LearningRateSchedule):
        return value
    return _checks.positive(name, value)


def _hcnet(name: str, value: Any) -> HCNet | None:
    if value is not None and not isinstance(value, HCNet):
        raise _checks.invalid(name, "a tfctr.layers.HCNet", value)
    return value


def _one_of(*options: Any) -> Callable[[str, Any], Any]:
    return lambda name, value: _checks.choice(name, value, options)


def _checked_by_layer(name: str, value: Any) -> Any:
    return value


# A rule for a default may read the options before its own.
_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "task": _one_of("binary", "regression"),
    "embedding_dim": _checks.integer,
    "hidden_units": _units,
    "activation": _checked_by_layer,
    "batch_norm": _one_of(False, True),
    "dropout": lambda name, value: _checks.number(name, value, below=1),
    "embed_dense": _one_of(False, True),
    "num_cross_layers": _checks.integer,
    "structure": _one_of("parallel", "stacked"),
    "projection_dim": _checks.optional_integer,
    "num_experts": _checks.integer,
    "expert_activation": _checked_by_layer,
    "gate": _checked_by_layer,
    "num_pair_weights": _checks.integer,
    "linear_l2": _checks.number,
    "pair_l2": _checks.number,
    "embedding_l2": _checks.number,
    "dense_l2": _checks.number,
    "learning_rate": _rate,
    "hcnet": _hcnet,
}
