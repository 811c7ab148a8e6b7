"""The steps of `tfctr.train`, from a spec and its rows to one model."""

import contextlib
import dataclasses
import os
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfctr._distribute import _devices
from tfctr._utils import _checks, _cluster
from tfctr.data._split import TimeColumn, split
from tfctr.features import FeatureSpec
from tfctr.io import Source
from tfctr.io._open import SourceLike
from tfctr.models import ReadyModel
from tfctr.models._ensemble import Ensemble
from tfctr.models._model import Model
from tfctr.models._outputs import Outputs
from tfctr.training._family import Family, Settings
from tfctr.training._held_out import HeldOut

SMALL_LOG = 120_000
_MIN_GAIN = 5e-4  # Of the loss in an epoch, as a share of the label's variance.


class MemberKind(NamedTuple):
    """A kind of network, and how many of them are averaged."""

    build: Callable[[], Model]
    members: int


def _strategy() -> tf.distribute.Strategy:
    return tf.distribute.get_strategy() if tf.distribute.has_strategy() else _devices.use_all()[0]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe:
    """The keywords of `tfctr.train` that do not depend on the model."""

    strategy: tf.distribute.Strategy = dataclasses.field(default_factory=_strategy)
    valid: SourceLike = None
    time: str | TimeColumn | None = None
    group: str | None = None
    fraction: float = 0.1
    epochs: int = 60
    batch_size: int | None = None
    negative_rate: float = 1.0
    backup: str | os.PathLike[str] | None = None
    seed: int = 0
    verbose: int | str = "auto"

    def __post_init__(self) -> None:
        _checks.integer("epochs", self.epochs)
        _checks.integer("seed", self.seed, minimum=0)
        _checks.choice("verbose", self.verbose, ("auto", 0, 1, 2))
        if self.valid is not None and (self.time is not None or self.group is not None):
            raise _checks.invalid("valid", "None beside `time` or `group`", type(self.valid))

    def parts(self, source: Source) -> tuple[Source, SourceLike]:
        """The rows that pilots train on, and those that they are judged on."""
        if self.valid is not None:
            return source, self.valid
        return split(source, self.fraction, group=self.group, time=self.time, seed=self.seed)

    def run(
        self,
        spec: FeatureSpec,
        source: Source,
        parts: tuple[Source, SourceLike],
        kinds: Sequence[MemberKind],
    ) -> Model:
        """Trains each kind's pilot, and then its members."""
        for target in spec.targets:
            if target.statistics and target.statistics.spread == 0:
                raise ValueError(f"The label {target.name!r} is the same in every training row.")
        self.say(f"{spec}")
        families = [Family(kind.build, self.settings(spec, i)) for i, kind in enumerate(kinds)]
        held_out = HeldOut(spec, parts[1], families[0].model)
        rows = self.batches(spec, parts[0], self.batch_size).filled()
        for family in families:
            self.say(f"\nTraining {family.name}")
            family.pilot(rows, held_out.batches)
        scores = [held_out.scores(family.model) for family in families]
        shares = held_out.best_shares(scores)

        if self.valid is None:
            rows = self.batches(spec, source, rows.batching.batch_size).filled()
        members = [
            self._members(family, kind.members, rows, is_large=spec.num_rows >= SMALL_LOG)
            for family, kind in zip(families, kinds, strict=True)
        ]
        model = self._joined(spec, members, shares)
        if self.valid is not None:
            scores, shares = [held_out.scores(model)], [1.0]
        model.report = held_out.report(scores, shares)
        self.delete_backup()
        return model

    def delete_backup(self) -> None:
        if self.backup and _cluster.is_chief():
            tf.io.gfile.rmtree(self._backup)

    @contextlib.contextmanager
    def seeded(self) -> Iterator[None]:
        """Keras seeds its initializers from Python's generator, which is left as it was found."""
        state = random.getstate()
        random.seed(self.seed)
        try:
            yield
        finally:
            random.setstate(state)

    def _members(
        self, family: Family, count: int, rows: tf.data.Dataset, is_large: bool
    ) -> list[Model]:
        """The pilot is the first if it lacks no rows, or if a large log's can safely go on."""
        members = []
        for number in range(count):
            title = f"{family.name} {number + 1} of {count}"
            if number == 0 and self.valid is None and is_large and family.has_plateau:
                self.say(f"{title}: one more epoch of the pilot, on all the rows")
                family.train_on(rows, epochs=1)
            elif number or self.valid is None:
                length = f"{family.epochs} epoch{'s' * (family.epochs > 1)}"
                self.say(f"{title}: {length} on all the rows")
                family.train_anew(rows, self._verbosity * is_large)
            members.append(family.kept() if number + 1 < count else family.model)
        return members

    def _joined(self, spec: FeatureSpec, members: list[list[Model]], shares: list[float]) -> Model:
        flat = [member for family in members for member in family]
        scoring = [
            m if isinstance(m, ReadyModel) else Outputs(m, spec).scoring_model() for m in flat
        ]
        if len(flat) == 1 and scoring == flat:
            return flat[0]
        each = [share / len(own) for own, share in zip(members, shares, strict=True) for _ in own]
        task = flat[0].options.task if isinstance(flat[0], ReadyModel) else None
        with self.strategy.scope():
            return Ensemble(spec, members=scoring, shares=each, task=task)

    def batches(self, spec: FeatureSpec, source: Source, size: int | None) -> Any:
        return spec.dataset(
            source, size, shuffle=True, seed=self.seed, negative_rate=self.negative_rate
        )

    def settings(self, spec: FeatureSpec, number: int = 0) -> Settings:
        variances = [t.statistics.spread**2 for t in spec.targets if t.statistics]
        scales = [t.loss_scale if len(variances) > 1 else 1 for t in spec.targets]
        folder = self.backup and os.path.join(self._backup, f"family-{number}" * (number > 0))
        return Settings(
            self.strategy,
            self.epochs,
            patience=3 if spec.num_rows < SMALL_LOG else 2,
            min_delta=_MIN_GAIN * sum(v / s for v, s in zip(variances, scales, strict=True)),
            verbose=self._verbosity,
            backup=folder.rstrip("/") if folder else None,
        )

    @property
    def _backup(self) -> str:
        """It is deleted at the end, so it is a folder of its own in the one that was given."""
        return os.path.join(os.path.expanduser(self.backup or ""), "tfctr-backup")

    @property
    def _verbosity(self) -> int:
        if self.verbose == "auto":
            return 1 if sys.stdout.isatty() else 2
        return int(self.verbose)

    def say(self, text: str) -> None:
        if self.verbose:
            print(text, flush=True)
