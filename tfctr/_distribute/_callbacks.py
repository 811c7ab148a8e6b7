"""What `fit` adds to, and changes in, the callbacks of a distributed model."""

import contextlib
import copy
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfctr._distribute import _replicas
from tfctr._utils import _cluster
from tfctr.layers._spec_layer import all_layers

Callbacks = Sequence[keras.callbacks.Callback] | None


@contextlib.contextmanager
def for_this_worker(strategy: Any, callbacks: Callbacks) -> Iterator[Callbacks]:
    """Lets all workers be given the same checkpoints and backups, which only the chief writes.

    Saving reads values that all workers must agree on, so the others save too, to a scratch folder.
    """
    if not _replicas.is_mirrored(strategy) or isinstance(callbacks, keras.callbacks.CallbackList):
        yield callbacks
        return
    callbacks = [_SameStatistics(strategy), *keras.tree.flatten(callbacks or [])]
    if _replicas.num_workers(strategy) == 1:
        yield callbacks
        return
    with tempfile.TemporaryDirectory(prefix="tfctr-") as scratch:
        own = [
            callback
            if _cluster.is_chief()
            else _redirected(callback, os.path.join(scratch, str(i)))
            for i, callback in enumerate(callbacks)
        ]
        yield [*own, _SameStart(strategy)]


def _redirected(callback: keras.callbacks.Callback, folder: str) -> keras.callbacks.Callback:
    if isinstance(callback, keras.callbacks.BackupAndRestore):
        if os.path.isdir(callback.backup_dir):
            shutil.copytree(callback.backup_dir, folder)
        return keras.callbacks.BackupAndRestore(
            folder, callback.save_freq, callback.double_checkpoint
        )
    if isinstance(callback, keras.callbacks.ModelCheckpoint):
        callback = copy.copy(callback)
        callback.filepath = os.path.join(folder, os.path.basename(callback.filepath))
    return callback


class _SameStart(keras.callbacks.Callback):
    """Workers that began from different weights would never meet again."""

    def __init__(self, strategy: Any) -> None:
        super().__init__()
        self._strategy = strategy

    def on_train_begin(self, logs: Any = None) -> None:
        step = int(self.model.optimizer.iterations.numpy())
        if len(set(steps := _replicas.from_all_workers(self._strategy, step).tolist())) > 1:
            raise ValueError(
                f"The workers would resume from the steps {steps}. Give all of them the same "
                "`backup_dir`, on a file system that they share."
            )


class _SameStatistics(keras.callbacks.Callback):
    """Averages batch normalisation's statistics, which Keras lets each replica keep for itself."""

    def __init__(self, strategy: Any) -> None:
        super().__init__()
        self._average = _replicas.on_each_replica(strategy, self._average_on_replica)

    def on_test_begin(self, logs: Any = None) -> None:
        self._average()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._average()

    def _average_on_replica(self) -> None:
        for layer in all_layers(self.model):
            if isinstance(layer, keras.layers.BatchNormalization):
                for variable in layer.moving_mean, layer.moving_variance:
                    own = tf.identity(variable.value)
                    variable.assign(tf.distribute.get_replica_context().all_reduce("MEAN", own))
