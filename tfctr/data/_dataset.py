"""From encoded rows to a `tf.data.Dataset` of batches."""

import itertools
import math
import random
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfctr._utils import _cluster
from tfctr.data._rows import EncodedRows
from tfctr.io import DataError

# The datasets that `spec.dataset` made, so that a distributed `fit` can deal their rows out.
ORIGINS: "weakref.WeakKeyDictionary[tf.data.Dataset, Batching]" = weakref.WeakKeyDictionary()


class Batching:
    """Rows, and how they are to be batched."""

    def __init__(
        self, rows: EncodedRows, batch_size: int | None, shuffle: bool, seed: int | None
    ) -> None:
        self.rows = rows
        # One of several workers reads nothing yet, as it may never need more than its share. And
        # should TensorFlow deal out the batches, all of them must shuffle alike.
        alone = _cluster.num_workers() == 1
        self._count = rows.count() if alone else None
        if seed is None and shuffle:
            seed = random.getrandbits(31) if alone else 0
        self._seed = seed if shuffle else None
        self._epochs = itertools.count()
        count = rows.reading.spec.num_rows if self._count is None else self._count
        fitting = next((size for size in (1024, 512, 256) if count >= 75 * size), 128)
        self.batch_size = batch_size or (fitting if shuffle else 1024)

    def dataset(self) -> tf.data.Dataset:
        steps = None if self._count is None else math.ceil(self._count / self.batch_size)
        dataset = self.batches(self.rows, self.batch_size, steps)
        ORIGINS[dataset] = self
        return dataset

    def batches(
        self, rows: EncodedRows, sizes: int | np.ndarray, steps: int | None
    ) -> tf.data.Dataset:
        """Cuts rows into batches of one size, or of the given sizes in turn."""
        kinds = {name: rows.dtype[name] for name in rows.dtype.names or ()}
        signature = {name: tf.TensorSpec([None, *k.shape], k.base) for name, k in kinds.items()}

        def windows() -> Iterator[Any]:
            if steps is not None and not _fits(rows.count(), sizes, steps):
                raise DataError(
                    f"{rows.reading.source.name} has changed its length since spec.dataset() was "
                    "called. Call it again."
                )
            seed = None if self._seed is None else (self._seed, next(self._epochs))
            for window in rows.windows(seed):
                yield _structured({name: np.ascontiguousarray(window[name]) for name in kinds})

        dataset = tf.data.Dataset.from_generator(windows, output_signature=_structured(signature))
        dataset = dataset.prefetch(1).rebatch(sizes)
        if steps is not None:
            dataset = dataset.apply(tf.data.experimental.assert_cardinality(steps))
        options = tf.data.Options()
        options.autotune.enabled = False  # Its thread can hold up the end of an epoch for seconds.
        options.experimental_distribute.auto_shard_policy = (
            tf.data.experimental.AutoShardPolicy.DATA
        )
        return dataset.prefetch(2).with_options(options)


def _fits(count: int, sizes: int | np.ndarray, steps: int) -> bool:
    return math.ceil(count / sizes) == steps if isinstance(sizes, int) else count == sizes.sum()


def _structured(x: dict[str, Any]) -> Any:
    targets = [x.pop(name) for name in ("label", "weight") if name in x]
    return (x, *targets) if targets else x
