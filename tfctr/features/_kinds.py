"""The kinds of feature: what a user declares about a column."""

import dataclasses
from typing import Any, Literal

from tfctr._utils import _checks
from tfctr.io import _times

MAX_SLOTS = 4096
MAX_ROWS = 2**31 - 1  # Rows are addressed with int32.


@dataclasses.dataclass(frozen=True)
class Feature:
    """One column, which becomes one field of the model or, for a timestamp, several."""

    name: str

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise _checks.invalid("name", "the name of a column", self.name)

    def _count(self, name: str, minimum: int = 1, maximum: int = MAX_ROWS) -> None:
        """Checks an integer option, and stores it as a plain `int` whatever NumPy made of it."""
        value = _checks.integer(name, getattr(self, name), minimum, maximum)
        object.__setattr__(self, name, value)

    @property
    def field_names(self) -> list[str]:
        return [self.name]

    def get_config(self) -> dict[str, Any]:
        return {"kind": type(self).__name__, **dataclasses.asdict(self)}

    @staticmethod
    def from_config(config: dict[str, Any]) -> "Feature":
        kinds = {k.__name__: k for k in (Categorical, MultiValued, Numeric, Timestamp, Vector)}
        options = dict(config)
        return kinds[options.pop("kind")](**options)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TextFeature(Feature):
    """A feature whose values are identified by their text."""

    min_count: int = 2
    max_values: int = 2_000_000
    hash_buckets: int | None = None
    share: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._count("min_count")
        self._count("max_values")
        if self.hash_buckets is not None:
            self._count("hash_buckets")
            if self.share is not None:
                raise _checks.invalid("hash_buckets", "None beside `share`", self.hash_buckets)

    @property
    def owner(self) -> str:
        """The feature that holds this one's vocabulary and rows."""
        return self.share or self.name


@dataclasses.dataclass(frozen=True, kw_only=True)
class Categorical(TextFeature):
    """A column with one category in each row.

    A category is its text, without surrounding spaces, so `7`, `"7"` and `7.0` are one category.
    Missing has an embedding of its own, and so has everything outside the vocabulary.

    Args:
        name: The column.
        min_count: How often a value must occur to enter the vocabulary. Rarer ones are "unseen".
        max_values: The most values that the vocabulary keeps, the most frequent first.
        hash_buckets: Hashes values into this many rows, in place of learning a vocabulary.
        share: Another feature, whose vocabulary and rows this one uses and adds its values to.
    """


@dataclasses.dataclass(frozen=True, kw_only=True)
class MultiValued(TextFeature):
    """A column with a list of categories in each row: a list column, or delimited text.

    It also takes the options of `Categorical`, which apply to the items. An empty list is missing.

    Args:
        name: The column.
        max_length: How many items of a list are used, from its start.
        separator: What stands between the items in text, and so in a request.
        pooling: Weights each of `n` items by `1/n` (`"mean"`), `1` (`"sum"`) or `1/√n` (`"sqrtn"`).
        weighted: Whether an item may end in a weight of its own, as in libFM's `7:0.5`.
        truncate: If False, a list longer than `max_length` is an error, in a request too.
    """

    max_length: int = 16
    separator: str = "|"
    pooling: Literal["mean", "sum", "sqrtn"] = "mean"
    weighted: bool = False
    truncate: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._count("max_length", maximum=MAX_SLOTS)
        _checks.choice("pooling", self.pooling, ("mean", "sum", "sqrtn"))
        _checks.choice("weighted", self.weighted, (False, True))
        _checks.choice("truncate", self.truncate, (False, True))
        if not isinstance(self.separator, str) or not self.separator:
            raise _checks.invalid("separator", "some text", self.separator)

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        if self.truncate:  # A spec's digest is of this config, and saved models hold the digest.
            del config["truncate"]
        return config


@dataclasses.dataclass(frozen=True, kw_only=True)
class Numeric(Feature):
    """A column of numbers, read as float32.

    Args:
        name: The column.
        buckets: The most quantile buckets to cut it into. Each has an embedding.
        continuous: Multiplies one embedding by the number, in place of bucketing it.
        scale: Whether a continuous number becomes `asinh((x - median) / spread)`, which tames
            outliers. If False it enters as it is, and an infinity counts as missing.
        decimals: Identifies the number in HCNet's pairs by its value, truncated to this many
            decimals. By default its bucket identifies it.
    """

    buckets: int = 32
    continuous: bool = False
    scale: bool = True
    decimals: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._count("buckets", minimum=2, maximum=65_536)
        _checks.choice("continuous", self.continuous, (False, True))
        _checks.choice("scale", self.scale, (False, True))
        if self.decimals is not None:
            self._count("decimals", minimum=0, maximum=9)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Timestamp(Feature):
    """A column of dates or times, which becomes one field for each part, such as `time.hour`.

    It reads `2024-05-01 13:45:00`, ISO 8601, `1.5.2024 13:45`, `1 May 2024`, `May 1, 2024 1:45 PM`
    and Unix times in s, ms, µs or ns. A time counts as it is written, whatever zone follows it, and
    a Unix time is UTC.

    Args:
        name: The column.
        parts: Any of `"hour"`, `"weekday"`, `"day"` and `"month"`.
        format: One more way to write the date, where that is ambiguous: `"%d/%m/%Y"`,
            `"%m/%d/%y"` or `"%y%m%d"`, say. A time of day may follow the date.
    """

    parts: tuple[str, ...] = ("hour", "weekday")
    format: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.parts, str) or not self.parts or len(set(self.parts)) < len(self.parts):
            raise _checks.invalid("parts", "a list of different parts", self.parts)
        parts = tuple(_checks.choice("parts", part, _times.PARTS) for part in self.parts)
        object.__setattr__(self, "parts", parts)
        if self.format is not None:
            _times.layout(self.format)

    @property
    def field_names(self) -> list[str]:
        return [f"{self.name}.{part}" for part in self.parts]


@dataclasses.dataclass(frozen=True)
class Vector(Feature):
    """A column with a vector in each row, such as a pretrained embedding. Missing is all zeros.

    Args:
        name: The column: a list column, or text such as `[0.1, 0.2]`.
        size: The length of every vector.
    """

    size: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self._count("size", maximum=MAX_SLOTS)
