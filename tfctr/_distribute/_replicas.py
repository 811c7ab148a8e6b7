"""What Keras's training loop needs in order to run on several replicas and workers."""

import functools
import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfctr._utils import _cluster
from tfctr.data._dataset import ORIGINS, Batching
from tfctr.data._rows import EncodedRows
from tfctr.io import DataError, Source
from tfctr.io._source import Chain, NoRows

DEFAULT_STRATEGY = tf.distribute.get_strategy()

_MIRRORED = tf.distribute.MirroredStrategy, tf.distribute.MultiWorkerMirroredStrategy
_MAX_IMBALANCE = 1.5  # A worker's share of the files, over the mean. All wait for the slowest.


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


def from_all_workers(strategy: Any, number: int) -> np.ndarray:
    """Every worker's number. All of them must call it."""
    local = on_each_replica(strategy, lambda: tf.constant([number], tf.int64))()
    return strategy.gather(local, axis=0).numpy()[:: len(strategy.extended.worker_devices)]


def own(losses: list[tf.Tensor]) -> list[tf.Tensor]:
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


def deal(strategy: Any, call: dict[str, Any], data: str, steps: str) -> EncodedRows | None:
    """Replaces a `spec.dataset()` in a call by each replica's batches, and notes their number.

    Every row comes once in that many steps, and no replica's batch is empty.

    Returns:
        This worker's rows, if the data is such a dataset.
    """
    if not isinstance(call[data], tf.data.Dataset) or not (batching := ORIGINS.get(call[data])):
        return None
    if not is_mirrored(strategy):
        return batching.rows
    dealt = []

    def own_batches(context: tf.distribute.InputContext) -> tf.data.Dataset:
        rows, counts = _own_rows(strategy, batching, context.input_pipeline_id)
        sizes = _sizes(counts, context.input_pipeline_id, batching, strategy)
        call[steps] = call[steps] or len(sizes)
        dealt.append(rows)
        return batching.batches(rows, sizes.ravel(), sizes.size).repeat()

    call[data] = strategy.distribute_datasets_from_function(own_batches)
    return dealt[0]


def _own_rows(strategy: Any, batching: Batching, index: int) -> tuple[EncodedRows, np.ndarray]:
    """Whole files, if they share out well enough. Otherwise every n-th row of all of them."""
    workers, reading = num_workers(strategy), batching.rows.reading
    if workers == 1:
        return batching.rows, np.array([batching.rows.count()])
    if files := _own_files(reading.source.parts, index, workers):
        rows = EncodedRows(reading._replace(source=Chain(files, whole=reading.source)))
        try:
            count = rows.count()
        except NoRows:
            count = 0
        counts = from_all_workers(strategy, count)
        if _balanced(counts):
            return rows, counts
    rows = EncodedRows(reading._replace(share=(index, workers)))
    return rows, from_all_workers(strategy, rows.count())


def _own_files(parts: list[Source], index: int, workers: int) -> list[Source]:
    """Gives each file, the largest first, to the worker that has the least so far."""
    sizes = [stamp.size if (stamp := part.stamp()) else 1 for part in parts]
    loads, own = np.zeros(workers), []
    for position in np.argsort(np.negative(sizes), kind="stable"):
        worker = loads.argmin()
        loads[worker] += sizes[position]
        own += [position] * int(worker == index)
    return [parts[position] for position in sorted(own)] if _balanced(loads) else []


def _balanced(loads: np.ndarray) -> bool:
    mean = loads.mean()
    return bool(loads.max() <= _MAX_IMBALANCE * mean and loads.min() > mean / 4)


def _sizes(counts: np.ndarray, index: int, batching: Batching, strategy: Any) -> np.ndarray:
    """The sizes of this worker's batches, as `[steps, its replicas]`."""
    local, total = len(strategy.extended.worker_devices), int(counts.sum())
    steps = min(math.ceil(total / batching.batch_size), int(counts.min()) // local)
    if not steps:
        name = batching.rows.reading.source.name
        raise DataError(f"{name} has too few rows, {total}, to give one to each replica.")
    ends = np.arange(1, steps + 1) * int(counts[index]) // steps
    if len(counts) == 1 and steps * batching.batch_size >= total:  # The batches of one device.
        ends = np.minimum(np.arange(1, steps + 1) * batching.batch_size, total - local)
        ends[-1] = total
    rows = np.diff(ends, prepend=0)[:, None]
    return rows // local + (np.arange(local) < rows % local)
