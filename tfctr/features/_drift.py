"""Compares later rows with those of training."""

import dataclasses
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfctr._utils import _display
from tfctr.features._profile import Profile
from tfctr.features.kinds._feature import Feature
from tfctr.io import _dates
from tfctr.io._source import Block, pieces

Batch = Mapping[str, Any]

MIN_ROWS = 1000  # Scoring says nothing of fewer, which may well be the candidates of one request.
SAMPLE_ROWS = 1024

_LARGE = 0.25  # The customary line for the population stability index.
_FLOOR = 0.005  # Added to each share, so that a rise from nothing to a little is no large shift.
_EXACT = 10**12  # As many rows as leave nothing to chance.
_PLOTTED = 30


class DriftWarning(Warning):
    """The rows that are being scored are far from those of training."""


class _Share(NamedTuple):
    now: float
    usual: float
    is_far: bool


class _FieldDrift(NamedTuple):
    unseen: _Share
    missing: _Share
    truncated: _Share
    shift: _Share

    @property
    def causes(self) -> list[str]:
        return [name for name, share in self._asdict().items() if share.is_far]


class Drift(_display.PrintedAsTable):
    """What `FeatureSpec.check` found. Each figure is a dict by field.

    Attributes:
        rows: How many rows were checked.
        unseen: The share of the rows whose value is not in the vocabulary. A list counts in part.
        missing: The share without a value.
        truncated: The share with more items than are used.
        shift: The population stability index of the known values. Above 0.25 is large.
        drifted: The fields in which one of these is far from training.
    """

    def __init__(self, rows: int, fields: Mapping[str, _FieldDrift]) -> None:
        self.rows, self._fields = rows, fields
        self.unseen, self.missing, self.truncated, self.shift = (
            {name: field[i].now for name, field in fields.items()} for i in range(4)
        )
        self.drifted = [name for name, field in fields.items() if field.causes]

    def plot(self) -> Any:
        """Bars for now and marks for training, as a Matplotlib figure. It needs `tfctr[plots]`."""
        fields = self._fields
        names = sorted(fields, key=lambda name: not fields[name].causes)[:_PLOTTED][::-1]
        figure, panels = _display.subplots(4, (10, 1.2 + 0.28 * len(names)))
        for axes, what in zip(panels, _FieldDrift._fields, strict=True):
            now, usual, is_far = zip(*(getattr(fields[name], what) for name in names), strict=True)
            axes.barh(range(len(names)), now, color=["C3" if far else "C0" for far in is_far])
            is_shift = what == "shift"
            axes.plot([_LARGE] * len(names) if is_shift else usual, range(len(names)), "k|", ms=12)
            axes.set(title=what.capitalize(), yticks=[], xlim=(-0.01, None if is_shift else 1.01))
            axes.set_xlabel("PSI; | is large" if is_shift else "Share; | in training")
        panels[0].set_yticks(range(len(names)), names, parse_math=False)
        return figure

    def _summary(self) -> str:
        named = [f"{name!r} ({', '.join(self._fields[name].causes)})" for name in self.drifted]
        more = f" and {len(named) - 5} more" * (len(named) > 5)
        return f"these rows are far from training in {', '.join(named[:5])}{more}"

    def _table(self) -> _display.Table:
        def shown(x: _Share) -> str:
            return f"{x.now:.1%} ({x.usual:.1%})" if x.now or x.usual else ""

        rows = [
            [name, *map(shown, field[:3]), f"{field.shift.now:.2f}", ", ".join(field.causes)]
            for name, field in self._fields.items()
        ]
        title = f"Check of {self.rows:,} rows: {len(self.drifted)} of {len(rows)} fields drifted"
        header = ["field", *_FieldDrift._fields, "drifted by"]
        note = "In brackets is what training leads one to expect. A shift above 0.25 is large."
        return _display.Table(title, header, rows, range(1, 5), [note])


@dataclasses.dataclass
class Monitor:
    """Adds rows up, to compare them with training.

    Attributes:
        profiles: Those of the fields.
        features: The features, which read the rows.
        encode: Makes `ids` and `values` of a block.
    """

    profiles: Sequence[Profile]
    features: Sequence[Feature]
    encode: Callable[[Block], Batch]

    def __post_init__(self) -> None:
        self._rows = 0
        self._shares = np.zeros((len(self.profiles), 2))  # Unseen and missing.
        self._counts = [[np.zeros(len(h.counts)) for h in p.histograms] for p in self.profiles]
        self._truncated: dict[str, int] = {}

    def check(self, blocks: Iterable[Block]) -> Drift:
        for block in blocks:
            self._add_block(block)
        return self._drift()

    def glance(self, block: Block, min_rows: int = MIN_ROWS) -> None:
        """Takes in a sample of a block that is being scored."""
        if self.profiles and len(block) >= min_rows:
            draws = np.random.default_rng(self._rows).random(len(block))
            self._add_block(block.filter(draws < SAMPLE_ROWS / len(block)))

    def add(self, batch: Batch) -> None:
        """Takes in rows that are encoded already, and so no longer show what was truncated."""
        self._rows += len(batch["ids"])
        for profile, shares, own in zip(self.profiles, self._shares, self._counts, strict=True):
            cells = profile.cells(batch)
            shares += cells.unseen, cells.missing
            for counts, histogram in zip(own, profile.histograms, strict=True):
                counts += cells.binned(histogram.edges)

    def note(self) -> str | None:
        """Names the fields that have drifted, if any have."""
        drift = self._drift() if self._rows else None
        return drift._summary() if drift and drift.drifted else None

    def warn(self) -> None:
        if note := self.note():
            message = f"Scores may be poor: {note}. `tfctr check` or `spec.check` tells more."
            warnings.warn(message, DriftWarning, stacklevel=4)

    def _add_block(self, block: Block) -> None:
        for piece in pieces(block, slots=max(profile.slots[1] for profile in self.profiles)):
            self.add(self.encode(piece))
        for feature in (feature for feature in self.features if feature.raw.separator):
            cut = int(feature.too_long(feature.read(block)).sum())
            self._truncated[feature.name] = self._truncated.get(feature.name, 0) + cut

    def _drift(self) -> Drift:
        each = zip(self.profiles, self._shares / self._rows, self._counts, strict=True)
        return Drift(
            self._rows, {p.name: self._field(p, x[0], x[1], counts) for p, x, counts in each}
        )

    def _field(
        self, profile: Profile, unseen: float, missing: float, counts: list[np.ndarray]
    ) -> _FieldDrift:
        """A field may be like any one period of training."""
        periods, present = profile.histograms, self._rows * (1 - missing)
        truncated = self._truncated.get(profile.column, 0) / self._rows
        shifts = [_shift(now, np.array(h.counts)) for now, h in zip(counts, periods, strict=True)]
        shift, is_large = min(shifts, key=lambda x: x[::-1], default=(0.0, False))
        novel = _share(unseen / max(1 - missing, 1e-9), present, [(profile.novelty, _EXACT)])
        cut = _share(truncated, self._rows, [(h.truncated, h.rows) for h in periods])
        gaps = [(h.missing, h.rows) for h in periods]
        is_time = _dates.names_calendar(profile.name)  # A day has only one weekday.
        absent = _share(float(missing), self._rows, gaps or [(profile.missing, _EXACT)])
        grows = profile.is_history  # Users' histories start empty, and fill as a log goes on.
        return _FieldDrift(
            _Share(float(unseen), novel.usual * (1 - missing), _has_risen(novel)),
            absent._replace(is_far=_has_risen(absent)) if grows else absent,
            cut._replace(is_far=_has_risen(cut) and not grows),
            _Share(shift, 0.0, is_large and not is_time),
        )


def _has_risen(share: _Share) -> bool:
    return bool(share.is_far and share.now > share.usual)


def _share(now: float, rows: float, before: Sequence[tuple[float, float]]) -> _Share:
    """A share beside the nearest of some earlier ones, each with the rows that it is of."""
    usual, size = min(before, key=lambda x: abs(x[0] - now), default=(now, 1))
    counts = np.array([now, 1 - now]) * rows, np.array([usual, 1 - usual]) * size
    return _Share(now, usual, _shift(*counts)[1])


def _shift(now: np.ndarray, before: np.ndarray) -> tuple[float, bool]:
    """The population stability index of two histograms, and whether it is large beyond chance."""
    if min(now.sum(), before.sum()) < 1:
        return 0.0, False
    p, q = (counts / counts.sum() + _FLOOR for counts in (now, before))
    index, freedom = float((p - q) @ np.log(p / q)), max(int(np.sum(now + before > 0)) - 1, 1)
    chance = (freedom + 4 * np.sqrt(2 * freedom)) * (1 / now.sum() + 1 / before.sum())
    return index, bool(index > _LARGE + chance)
