"""What Keras's training loop needs in order to run on several replicas and workers."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfctr._utils import _cluster
from tfctr.data._dataset import Batches
from tfctr.data._rows import EncodedRows
from tfctr.data._shards import Worker

DEFAULT_STRATEGY = tf.distribute.get_strategy()

_MIRRORED = tf.distribute.MirroredStrategy, tf.distribute.MultiWorkerMirroredStrategy


class _ForKeras:
    """A mirrored strategy, without the two reductions that fail in Keras 3 on several workers.

    Keras builds a model from the mean of the first batch over replicas, which cannot be taken of a
    dict, and averages each step's logs along an axis that scalars lack. Here both are this worker's
    own. The logs at the end of an epoch are read from the metrics, and cover all workers.
    """

    def __init__(self, strategy: tf.distribute.Strategy) -> None:
        self._strategy = strategy

    def __getattr__(self, name: str) -> Any:
        return getattr(self._strategy, name)

    def reduce(self, reduce_op: Any, value: Any, axis: int | None) -> Any:
        return keras.tree.map_structure(lambda x: self.experimental_local_results(x)[0], value)


def for_keras(strategy: tf.distribute.Strategy) -> Any:
    several = isinstance(strategy, _MIRRORED) and strategy.num_replicas_in_sync > 1
    return _ForKeras(strategy) if several else strategy


def is_mirrored(strategy: Any) -> bool:
    return isinstance(strategy, _ForKeras)


def num_workers(strategy: Any) -> int:
    if not is_mirrored(strategy):
        return 1
    return strategy.num_replicas_in_sync // len(strategy.extended.worker_devices)


def on_each_replica(strategy: Any, function: Callable[[], Any]) -> Callable[[], Any]:
    return tf.function(functools.partial(lambda: strategy.run(function)), autograph=False)


def from_all_workers(strategy: Any, numbers: Any) -> np.ndarray:
    """Every worker's number or numbers, stacked, in float64. All of them must call it."""
    local = on_each_replica(strategy, lambda: tf.constant(np.array([numbers], np.float64)))()
    return strategy.gather(local, axis=0).numpy()[:: len(strategy.extended.worker_devices)]


def worker(strategy: Any) -> Worker:
    """This process's place among the workers."""
    replicas = len(strategy.extended.worker_devices) if is_mirrored(strategy) else 1
    if (total := num_workers(strategy)) == 1:
        return Worker(0, 1, replicas, np.atleast_2d)
    return Worker(_cluster.index(), total, replicas, functools.partial(from_all_workers, strategy))


def own_losses(losses: list[tf.Tensor]) -> list[tf.Tensor]:
    """Drops other replicas' losses: they take turns in one model, and share its lists."""
    if not _cluster.replica_among_several():
        return losses
    here = tf.identity(0.0).device
    return [loss for loss in losses if loss.device == here]


def weighted_by_rows(loss: tf.Tensor, predictions: Any) -> tf.Tensor:
    """Gives a replica's gradient its share of the batch's rows, where Keras weighs all alike."""
    if not (replica := _cluster.replica_among_several()):
        return loss
    rows = tf.cast(tf.shape(keras.tree.flatten(predictions)[0])[0], loss.dtype)
    share = rows / replica.all_reduce("MEAN", rows)
    return share * loss + tf.stop_gradient((1 - share) * loss)


def shard_batches(strategy: Any, call: dict[str, Any], data: str, steps: str) -> EncodedRows | None:
    """Replaces a `spec.dataset()` in a call by each replica's batches, and notes their number.

    Every row comes once in that many steps, and no replica's batch is empty.

    Returns:
        This worker's rows, if the data is such a dataset.
    """
    if not isinstance(batches := call[data], Batches):
        return None
    if not is_mirrored(strategy):
        return batches.rows
    shards = []

    def own_batches(context: tf.distribute.InputContext) -> tf.data.Dataset:
        dataset, count, rows = batches.for_worker(worker(strategy))
        call[steps] = call[steps] or count
        shards.append(rows)
        return dataset.repeat()

    call[data] = strategy.distribute_datasets_from_function(own_batches)
    return shards[0]
