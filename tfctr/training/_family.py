"""Trains networks of one kind in turn, all through one compiled step."""

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.features import FeatureSpec
from tfctr.models import ReadyModel
from tfctr.models._counting import counts_of
from tfctr.models._ensemble import copy_weights, with_counts
from tfctr.models._model import Model
from tfctr.models._options import averaging_epochs

_BACKUP_STEPS = 1000
_AHEAD = 1.25  # A member has a ninth more steps in an epoch than its pilot, and may learn faster.


class Settings(NamedTuple):
    """How every network is fitted. `backup` is the folder of one family's backups."""

    strategy: tf.distribute.Strategy
    epochs: int
    patience: int
    min_delta: float
    verbose: int
    backup: str | None


class _Stop(keras.callbacks.EarlyStopping):
    """Also keeps each epoch's held-out loss."""

    def on_train_begin(self, logs: Any = None) -> None:
        super().on_train_begin(logs)
        self.losses: list[float] = []

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.losses.append(float(logs["val_loss"]))
        super().on_epoch_end(epoch, logs)


def safe_epochs(losses: Sequence[float]) -> int:
    """The number of epochs whose loss is least at its worst, for a network that may be ahead.

    The best epoch often comes just before embeddings overfit steeply, and nothing stops a member.
    """
    epochs = np.arange(1, len(losses) + 1)
    return int(np.maximum(losses, np.interp(_AHEAD * epochs, epochs, losses)).argmin()) + 1


class Family:
    """A pilot finds how many epochs are best. Members are then trained for that long.

    Attributes:
        model: The one network that is compiled. It takes each one's weights in turn.
        epochs: What the pilot found.
        has_plateau: Whether the epoch after its best was about as good, so that one more is safe.
    """

    def __init__(self, make: Callable[[], Model], settings: Settings) -> None:
        self._make, self._settings = make, settings
        with settings.strategy.scope():
            self.model = make()
        self.epochs, self.has_plateau, self._fits = 1, False, 0

    @property
    def name(self) -> str:
        return type(self.model).__name__

    def pilot(self, train: tf.data.Dataset, valid: tf.data.Dataset) -> None:
        """Trains until the held-out loss stops falling, and keeps the best epoch."""
        _, epochs, patience, min_delta, verbose, _ = self._settings
        stop = _Stop(min_delta=min_delta, patience=patience, restore_best_weights=True)
        self._fit(train, epochs, [stop], validation_data=valid, verbose=verbose)
        safe = safe_epochs(stop.losses) if stop.losses else epochs
        self.epochs = min(safe, stop.best_epoch + 1)
        following = stop.losses[stop.best_epoch + 1 :]
        self.has_plateau = bool(following) and following[0] <= stop.best + min_delta

    def train_on(self, rows: tf.data.Dataset, epochs: int | None = None) -> None:
        """Goes on from the present weights, by default for as long as the pilot did."""
        self._fit(rows, epochs or self.epochs, [], verbose=self._settings.verbose)

    def train_anew(self, rows: tf.data.Dataset, verbose: int) -> None:
        """Starts from new weights. The counts stay, and take in any rows that they lack."""
        with self._settings.strategy.scope():
            fresh = self._make()
            fresh.optimizer.build(fresh.trainable_variables)
        copy_weights(fresh, self.model, counts=False)
        for start, now in zip(
            fresh.optimizer.variables, self.model.optimizer.variables, strict=True
        ):
            now.assign(start.value)
        del fresh
        self._fit(rows, self.epochs, [], verbose=verbose)

    def kept(self) -> Model:
        """A copy of the network as it is now."""
        with self._settings.strategy.scope():
            member = self._make()
            shares_counts = isinstance(member, ReadyModel)
            copy_weights(self.model, member, counts=not shares_counts)
            return with_counts(member, next(iter(counts_of(self.model)), None))

    def _fit(self, rows: tf.data.Dataset, epochs: int, callbacks: list, **options: Any) -> None:
        if backup := self._settings.backup:  # Each is kept until the whole run is done.
            folder = os.path.join(backup, f"member-{self._fits}") if self._fits else backup
            callbacks.append(
                keras.callbacks.BackupAndRestore(folder, _BACKUP_STEPS, delete_checkpoint=False)
            )
        self._fits += 1
        self.model.fit(rows, epochs=epochs, callbacks=callbacks, **options)


def build_network(build: Callable[[FeatureSpec], keras.Model], spec: FeatureSpec) -> Model:
    """Builds a network. A user's own is made to count rows and average weights as ready ones do."""
    model = build(spec)
    if not (isinstance(model, keras.Model) and model.compiled):
        raise _checks.invalid("model", "a function that returns a compiled model", model)
    if isinstance(model, ReadyModel):
        return model
    own = Model(model.input, model.output, name=model.name)
    own.compile_from_config(model.get_compile_config())
    if model.optimizer.built:
        for source, target in zip(model.optimizer.variables, own.optimizer.variables, strict=True):
            target.assign(source.value)
    own.averaging = averaging_epochs(spec)
    return own
