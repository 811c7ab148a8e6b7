"""A model's keywords: declared once, then checked, completed with defaults, and saved."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any, Self

import keras

from tfctr._utils import _checks
from tfctr.features._spec import FeatureSpec
from tfctr.layers._spec_layer import checked_spec

_SPARSE_ROWS_PER_VALUE = 15
_AS_FOR_NEW_MODELS: Any = object()


@dataclasses.dataclass
class Option:
    """Declares one keyword of a model, as an attribute of its `Options`.

    Args:
        doc: What it does, for the model's docstring.
        default: Its value if it is not given.
        check: Takes its name and a value, and returns the value or raises a `ValueError`.
        rule: Takes the options, and returns the value that replaces `default`. It may read the
            spec and any other option.
        if_not_saved: Its value in models that were saved before it existed.
    """

    doc: str
    default: Any = None
    check: Callable[[str, Any], Any] = lambda name, value: value
    rule: Callable[[Any], Any] | None = None
    if_not_saved: Any = _AS_FOR_NEW_MODELS

    def with_rule(self, rule: Callable[[Any], Any]) -> Self:
        """The same keyword with another rule, for a subclass."""
        return dataclasses.replace(self, rule=rule)

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, options: Any, owner: type) -> Any:
        """Fills the default in on first use, so that rules need no order."""
        if options is None:
            return self
        value = self.rule(options) if self.rule else self.default
        return vars(options).setdefault(self._name, self.check(self._name, value))


def one_of(*values: Any) -> Callable[[str, Any], Any]:
    return lambda name, value: _checks.choice(name, value, values)


def _rate(name: str, value: Any) -> Any:
    if isinstance(value, keras.optimizers.schedules.LearningRateSchedule):
        return value
    return _checks.positive(name, value)


def _task(options: "Options") -> str | None:
    first, *others = options.spec.targets_for(None)
    return None if others else first.task


def averaging_epochs(spec: FeatureSpec) -> float:
    """An epoch, or as much of it as has 100,000 rows."""
    return min(1.0, 100_000 / spec.num_rows)


class Options:
    """The keywords that every model has. A subclass adds its own, each an `Option`.

    A saved model holds the values that the rules gave, and so does not depend on the rules.

    Attributes:
        spec: The model's spec.
        targets: Its labels, as the model predicts them.
    """

    learning_rate = Option(
        "A number or a schedule, for the default optimizer.", None, _rate, lambda o: 1e-3
    )
    averaging = Option(
        "Over how many epochs `fit` averages the weights that it validates and keeps; 0 for none.",
        check=_checks.number,
        rule=lambda o: averaging_epochs(o.spec),
        if_not_saved=0.0,
    )
    task = Option(
        '`"binary"` or `"regression"`: what a label that the spec only names is.', rule=_task
    )
    policy = Option(
        "The dtype policy, to give to each layer as `dtype`; by default the global one.",
        check=lambda name, value: keras.dtype_policies.get(value).name,
    )

    bfloat16 = Option(
        "Whether training steps multiply large matrices in bfloat16, on a device that has "
        "instructions for it. Weights, scores and exports stay float32.",
        True,
        one_of(False, True),
    )

    def __init__(self, spec: FeatureSpec, **given: Any) -> None:
        self.spec = checked_spec(spec)
        declared = self.declared()
        for name, value in given.items():
            option = declared[name]
            is_default = type(value) is type(option.default) and value == option.default
            if not is_default:
                setattr(self, name, option.check(name, value))
        self.targets = spec.targets_for(self.task)
        vars(self).update(self.keywords())

    @classmethod
    def declared(cls) -> dict[str, Option]:
        """The keywords by name, those of the subclass first."""
        members = dict(inspect.getmembers(cls, lambda member: isinstance(member, Option)))
        return {name: members[name] for c in cls.__mro__ for name in vars(c) if name in members}

    def keywords(self) -> dict[str, Any]:
        """The values by name, which build the same model again."""
        return {name: getattr(self, name) for name in self.declared()}

    @property
    def is_sparse(self) -> bool:
        """Whether most values occur only a few times.

        Little but first-order effects can be learnt from such a log, and a network must be held
        close to them. Elsewhere crosses pay.
        """
        fields = self.spec.fields
        values = sum(min(field.num_values, field.statistics.distinct + 1) for field in fields)
        return self.spec.num_rows < _SPARSE_ROWS_PER_VALUE * values

    def penalty(self, *, sparse: float, otherwise: float) -> float:
        """An `l2` for a prior of some strength, which the rows outweigh as they grow in number."""
        unit = self.targets[0].loss_scale if len(self.targets) == 1 else 1.0
        return unit * (sparse if self.is_sparse else otherwise) / self.spec.num_rows

    def get_config(self) -> dict[str, Any]:
        config = {**self.keywords(), "spec": self.spec.to_json()}
        return {name: keras.saving.serialize_keras_object(value) for name, value in config.items()}

    @classmethod
    def arguments(cls, config: dict[str, Any]) -> dict[str, Any]:
        """The arguments of the model that saved a config."""
        saved = {name: keras.saving.deserialize_keras_object(v) for name, v in config.items()}
        for name, option in cls.declared().items():
            if option.if_not_saved is not _AS_FOR_NEW_MODELS:
                saved.setdefault(name, option.if_not_saved)
        return {**saved, "spec": FeatureSpec.from_json(config["spec"])}

    def __repr__(self) -> str:
        return f"Options({', '.join(f'{k}={v!r}' for k, v in self.keywords().items())})"
