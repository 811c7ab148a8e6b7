"""From encoded rows to batches."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfctr.data._rows import Arrays, EncodedRows, Totals
from tfctr.io import DataError


class Batching:
    """How rows are batched: so many at a time, and shuffled anew in each epoch if given a seed."""

    def __init__(self, batch_size: int | None, seed: int | None, num_rows: int) -> None:
        fitting = next((size for size in (1024, 512, 256) if num_rows >= 75 * size), 128)
        self.batch_size = batch_size or (1024 if seed is None else fitting)
        self._seed = seed
        self._epochs = itertools.count()

    def __call__(
        self,
        rows: EncodedRows,
        sizes: int | np.ndarray,
        steps: int | None,
        totals: Totals | None = None,
        fill: bool = False,
    ) -> tf.data.Dataset:
        """Cuts rows into batches of one size, or of the given sizes in turn.

        Weights are divided by their mean, which `totals` gives where workers share the rows. With
        `fill`, an epoch's first rows come again to make its last batch whole.
        """
        labels, name = rows.reading.encoding.labels, rows.reading.source.name

        def windows() -> Iterator[Any]:
            own = rows.totals()
            if steps is not None and not _fits(own.rows, sizes, steps):
                raise DataError(
                    f"{name} has been replaced by one of another length since spec.dataset() was "
                    "called. Call it again."
                )
            seed = None if self._seed is None else (self._seed, next(self._epochs))
            extra = -own.rows % self.batch_size if fill and own.rows > self.batch_size else 0
            for run in rows.runs(seed, extra):
                yield _structured(run, labels, totals or own)

        none = rows.arrays(np.empty(0, rows.dtype))
        example = _structured(none, labels, Totals(1, np.ones(len(labels))))
        signature = tf.nest.map_structure(
            lambda x: tf.TensorSpec([None, *x.shape[1:]], x.dtype), example
        )
        dataset = tf.data.Dataset.from_generator(windows, output_signature=signature)
        dataset = dataset.prefetch(1).rebatch(sizes)
        if steps is not None:
            dataset = dataset.apply(tf.data.experimental.assert_cardinality(steps))
        return _with_options(dataset.prefetch(2))


def batches_of(arrays: Any, size: int) -> tf.data.Dataset:
    """Cuts a structure of arrays into batches."""
    steps = math.ceil(len(tf.nest.flatten(arrays)[0]) / size)
    dataset = tf.data.Dataset.from_tensors(arrays).rebatch(size)
    return _with_options(dataset.apply(tf.data.experimental.assert_cardinality(steps)))


def _with_options(dataset: tf.data.Dataset) -> tf.data.Dataset:
    options = tf.data.Options()
    options.autotune.enabled = False  # Its thread can hold up the end of an epoch for seconds.
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    return dataset.with_options(options)


def _fits(count: int, sizes: int | np.ndarray, steps: int) -> bool:
    return math.ceil(count / sizes) == steps if isinstance(sizes, int) else count == sizes.sum()


def _structured(x: Arrays, labels: Sequence[str], totals: Totals) -> Any:
    """`x`, `(x, label)` or `(x, label, weight)`. Several labels, and their weights, are dicts."""
    parts = [_by_label(labels, x.pop("label")[..., None])] if labels else []
    if "weight" in x:
        means = np.where(totals.weights > 0, totals.weights / totals.rows, 1)
        parts.append(_by_label(labels, (x.pop("weight") / means).astype(np.float32)))
    return (x, *parts) if parts else x


def _by_label(labels: Sequence[str], x: np.ndarray) -> np.ndarray | Mapping[str, np.ndarray]:
    return x[:, 0] if len(labels) == 1 else {name: x[:, i] for i, name in enumerate(labels)}
