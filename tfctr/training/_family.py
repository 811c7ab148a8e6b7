"""Trains networks of one make in turn, all through one compiled step."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfctr.models import ReadyModel
from tfctr.models._counting import counts_of
from tfctr.models._ensemble import copy_weights, with_counts
from tfctr.models._model import Model

_BACKUP_STEPS = 1000


class Settings(NamedTuple):
    """How every network is fitted. `backup` is the folder of one family's backups."""

    strategy: tf.distribute.Strategy
    epochs: int
    patience: int
    min_delta: float
    verbose: int
    backup: str | None


class Family:
    """A pilot finds how many epochs are best. Members are then trained for that long.

    Attributes:
        model: The one network that is compiled. It takes each one's weights in turn.
        epochs: What the pilot found.
    """

    def __init__(self, make: Callable[[], Model], settings: Settings) -> None:
        self._make, self._settings = make, settings
        with settings.strategy.scope():
            self.model = make()
        self.epochs = self._fits = 0

    @property
    def name(self) -> str:
        return type(self.model).__name__

    def pilot(self, train: tf.data.Dataset, valid: tf.data.Dataset) -> None:
        """Trains until the held-out loss stops falling, and keeps the best epoch."""
        _, epochs, patience, min_delta, verbose, _ = self._settings
        stop = keras.callbacks.EarlyStopping(
            min_delta=min_delta, patience=patience, restore_best_weights=True
        )
        self._fit(train, epochs, [stop], validation_data=valid, verbose=verbose)
        self.epochs = stop.best_epoch + 1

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
