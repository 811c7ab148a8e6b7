"""What features and targets share: a column's name, options, and a registry of their kinds."""

import dataclasses
import json
from typing import Any, Self

from tfctr._utils import _checks

_KINDS: dict[str, type] = {}


class UnknownKind(ValueError):
    """A stored spec has a kind of feature or target whose class this program has not defined."""


@dataclasses.dataclass(frozen=True)
class Declaration:
    """A frozen dataclass whose fields are its options. Defining a subclass registers it."""

    name: str

    def __init_subclass__(cls) -> None:
        _KINDS[_kind(cls)] = cls

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise _checks.invalid("name", "the name of a column", self.name)

    def get_config(self) -> dict[str, Any]:
        return {"kind": _kind(type(self)), **compared_fields(self)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        options = dict(config)
        if (kind := options.pop("kind")) not in _KINDS:
            raise UnknownKind(
                f"Column {options['name']!r} is of the kind {kind!r}. Import the module that "
                "defines that class first, or upgrade tfctr."
            )
        return from_json(_KINDS[kind], options)


def compared_fields(instance: Any) -> dict[str, Any]:
    """A dataclass's fields, without those that are marked `compare=False`."""
    return {f.name: getattr(instance, f.name) for f in dataclasses.fields(instance) if f.compare}


def to_json(value: Any) -> str:
    """As `json.dumps`, for NumPy's numbers and arrays too."""
    return json.dumps(value, default=lambda array: array.tolist())


def from_json(kind: type, fields: dict[str, Any]) -> Any:
    """Makes a dataclass, with tuples where JSON has lists."""
    return kind(**{k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()})


def _kind(cls: type) -> str:
    """The prefix keeps a user's kinds apart from those that tfctr has, or will have."""
    return cls.__name__ if cls.__module__.startswith("tfctr.") else f"Custom>{cls.__name__}"
