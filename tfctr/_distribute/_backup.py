"""Backups that belong to one run, and remember its best epoch."""

import json
import os
import sys
import tempfile
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfctr._distribute._saving import own_path, write_whole

# The first two are the files of Keras's callback, and a double checkpoint's end in `.bkp`.
_WEIGHTS, _STATE, _BEST = "latest.weights.h5", "training_metadata.json", "best.npz"
_WATCHERS = (
    keras.callbacks.EarlyStopping,
    keras.callbacks.ModelCheckpoint,
    keras.callbacks.ReduceLROnPlateau,
)
_MEMORY = "best", "best_epoch", "wait", "cooldown_counter", "losses"


class Backup(keras.callbacks.Callback):
    """What `fit` runs in place of Keras's `BackupAndRestore`, after the other callbacks.

    Args:
        settings: The callback that it replaces.
        owner: What must be the same for a backup to load, such as a digest of the log, by name.
        others: The other callbacks. Those that watch for the best epoch get their memory back.
        chief: Whether this worker is the one that writes.
    """

    def __init__(
        self,
        settings: keras.callbacks.BackupAndRestore,
        owner: dict[str, str],
        others: Sequence[keras.callbacks.Callback],
        chief: bool,
    ) -> None:
        super().__init__()
        self._settings, self._owner, self._chief = settings, owner, chief
        self._folder = os.fspath(settings.backup_dir)
        self._watchers = {
            f"{kind.__name__} {i}": callback
            for kind in _WATCHERS
            for i, callback in enumerate(c for c in others if isinstance(c, kind))
        }
        self._epoch = self._steps = 0
        self._best_saved: dict[str, Any] = {}

    def on_train_begin(self, logs: Any = None) -> None:
        if tf.io.gfile.exists(self._path(_WEIGHTS)):
            self._restore()
        elif self._chief:
            tf.io.gfile.makedirs(self._folder)
            self._save_state()

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch, self._batch = epoch, -1
        self.model._initial_epoch = None  # Or the next `fit` would skip epochs too.

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._steps, self._batch = self._steps + batch - self._batch, batch
        if self._settings.save_freq != "epoch" and self._steps >= self._settings.save_freq:
            self._save()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._epoch = epoch + 1
        if self._settings.save_freq == "epoch":
            self._save()

    def on_train_end(self, logs: Any = None) -> None:
        self.model._initial_epoch = None
        if not (self._settings.delete_checkpoint and self._chief):
            return
        for name in _WEIGHTS, _STATE, _BEST, f"{_WEIGHTS}.bkp", f"{_STATE}.bkp":
            if tf.io.gfile.exists(self._path(name)):
                tf.io.gfile.remove(self._path(name))
        left = tf.io.gfile.listdir(self._folder) if tf.io.gfile.isdir(self._folder) else [""]
        if all(name.startswith(".draft-") for name in left):  # A kill can leave those behind.
            tf.io.gfile.rmtree(self._folder)

    def _save(self) -> None:
        self._steps = 0
        with own_path(self._path(_WEIGHTS), self._chief) as path:
            self.model.save_weights(path)
        if self._chief:
            self._save_best()
            self._save_state()

    def _save_best(self) -> None:
        best = {k: w for k, c in self._watchers.items() if (w := getattr(c, "best_weights", None))}
        if any(weights is not self._best_saved.get(key) for key, weights in best.items()):
            arrays = {f"{key}/{i}": x for key, xs in best.items() for i, x in enumerate(xs)}
            write_whole(self._path(_BEST), lambda path: np.savez(path, **arrays))
            self._best_saved = best

    def _save_state(self) -> None:
        memory = {
            key: {name: getattr(callback, name) for name in _MEMORY if hasattr(callback, name)}
            for key, callback in self._watchers.items()
        }
        state = {"epoch": self._epoch, "owner": self._owner, "memory": memory}
        text = json.dumps({**state, "best": list(self._best_saved)}, default=float)
        write_whole(self._path(_STATE), lambda path: path.write_text(text))

    def _restore(self) -> None:
        state = self._read_state()
        if "owner" not in state:
            print(
                f"The backup in {self._folder} does not say which log it was made on. Resuming "
                "from it; if that was another log, stop and delete it.",
                file=sys.stderr,
            )
        elif other := [k for k, v in self._owner.items() if state["owner"].get(k, v) != v]:
            raise self._refusal(f"was made on another {other[0]}")
        try:
            self._load_weights()
        except (OSError, ValueError) as error:
            raise self._refusal("is damaged, or of another model") from error
        self.model._initial_epoch = self._epoch = state.get("epoch", 0)
        for key, callback in self._watchers.items():
            vars(callback).update(state.get("memory", {}).get(key, {}))
            if key in state.get("best", ()):
                with tf.io.gfile.GFile(self._path(_BEST), "rb") as file, np.load(file) as arrays:
                    callback.best_weights = [arrays[k] for k in arrays if k.startswith(f"{key}/")]

    def _load_weights(self) -> None:
        if not self.model.optimizer.built:
            with self.model.distribute_strategy.scope():
                self.model.optimizer.build(self.model.trainable_variables)
        try:
            self.model.load_weights(self._path(_WEIGHTS))
        except OSError:  # Keras's callback may have been killed while it wrote.
            if not tf.io.gfile.exists(previous := self._path(f"{_WEIGHTS}.bkp")):
                raise
            with tempfile.TemporaryDirectory(prefix="tfctr-") as folder:
                tf.io.gfile.copy(previous, copy := os.path.join(folder, _WEIGHTS))
                self.model.load_weights(copy)

    def _refusal(self, reason: str) -> ValueError:
        return ValueError(
            f"The backup in {self._folder} {reason}. Delete it, or give another folder."
        )

    def _read_state(self) -> dict[str, Any]:
        if not tf.io.gfile.exists(self._path(_STATE)):
            return {}
        with tf.io.gfile.GFile(self._path(_STATE)) as file:
            return json.loads(file.read() or "{}")

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)
