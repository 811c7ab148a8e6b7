"""What `fit` adds to, and changes in, the callbacks."""

import contextlib
import copy
from collections.abc import Callable, Iterator
from typing import Any

import keras
import tensorflow as tf

from tfctr._distribute import _replicas
from tfctr._distribute._backup import Backup
from tfctr._distribute._saving import own_path
from tfctr._utils import _cluster
from tfctr.layers._spec_layer import all_layers


@contextlib.contextmanager
def for_fit(
    strategy: Any,
    first: list[keras.callbacks.Callback],
    given: Any,
    owner: Callable[[], dict[str, str]],
) -> Iterator[Any]:
    """Lets all workers be given the same checkpoints and backups, which only the chief writes."""
    if isinstance(given, keras.callbacks.CallbackList):
        yield given
        return
    several = _replicas.num_workers(strategy) > 1
    chief = not several or _cluster.is_chief()
    callbacks = list(first)
    backups: list[keras.callbacks.BackupAndRestore] = []
    if _replicas.is_mirrored(strategy):
        callbacks.insert(0, _SameStatistics(strategy))
    with contextlib.ExitStack() as stack:
        for callback in keras.tree.flatten(given or []):
            if isinstance(callback, keras.callbacks.ModelCheckpoint) and not chief:
                callback = copy.copy(callback)
                callback.filepath = stack.enter_context(own_path(callback.filepath, chief))
            is_backup = type(callback) is keras.callbacks.BackupAndRestore
            (backups if is_backup else callbacks).append(callback)
        callbacks += [Backup(backup, owner(), callbacks, chief) for backup in backups]
        yield [*callbacks, _SameStart(strategy)] if several else callbacks


class _SameStart(keras.callbacks.Callback):
    """Workers that began from different weights would never meet again."""

    def __init__(self, strategy: Any) -> None:
        super().__init__()
        self._strategy = strategy

    def on_train_begin(self, logs: Any = None) -> None:
        step = int(self.model.optimizer.iterations.numpy())
        steps = _replicas.from_all_workers(self._strategy, step).astype(int).tolist()
        if len(set(steps)) > 1:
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
