"""Argument checks, so that every constructor words its errors alike."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, TypeVar

T = TypeVar("T")


def invalid(name: str, expected: str, value: object) -> ValueError:
    return ValueError(f"`{name}` must be {expected}. Received: {name}={value!r}")


def integer(name: str, value: Any, minimum: int = 1, maximum: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise invalid(name, f"an integer of at least {minimum}", value)
    if int(value) > maximum:
        raise invalid(name, f"at most {maximum:,}", value)
    return int(value)


def optional_integer(
    name: str, value: Any, minimum: int = 1, maximum: float = math.inf
) -> int | None:
    return None if value is None else integer(name, value, minimum, maximum)


def number(name: str, value: Any, below: float = math.inf) -> float:
    """Checks that `0 <= value < below`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < below:
        raise invalid(name, f"a number in [0, {below:g})", value)
    return float(value)


def positive(name: str, value: Any, below: float = math.inf) -> float:
    """Checks that `0 < value < below`."""
    if number(name, value, below) == 0:
        raise invalid(name, "above 0", value)
    return float(value)


def choice(name: str, value: T, options: Collection[T]) -> T:
    if value not in tuple(options):
        raise invalid(name, "one of " + ", ".join(map(repr, options)), value)
    return value
