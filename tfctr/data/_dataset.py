"""The dataset that a spec makes of a source."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, Self

import tensorflow as tf

from tfctr._utils import _cluster
from tfctr.data import _shards
from tfctr.data._batching import Batching
from tfctr.data._rows import EncodedRows
from tfctr.io import DataError

Step = Callable[[tf.data.Dataset], tf.data.Dataset]


class Batches(tf.data.Dataset):
    """A dataset that knows its rows, so that each worker can batch its own share of them.

    It goes on knowing them after `map`, `prefetch` and `with_options`, which a worker repeats.
    """

    def __init__(
        self, rows: EncodedRows, batching: Batching, dataset: tf.data.Dataset, *steps: Step
    ) -> None:
        self.rows, self.batching = rows, batching
        self._dataset, self._steps = dataset, steps
        super().__init__(tf.data.experimental.to_variant(dataset))

    @classmethod
    def of(cls, rows: EncodedRows, batch_size: int | None, seed: int | None, usual: int) -> Self:
        """Reads the rows. One of several workers does not yet, and expects the `usual` number."""
        if _cluster.num_workers() > 1:
            batching = Batching(batch_size, seed, usual)
            return cls(rows, batching, batching(rows, batching.batch_size, None))
        count, weights = rows.totals()
        if weights.size and not weights.any():
            raise DataError(f"{rows.reading.source.name} has no labelled row with any weight.")
        batching = Batching(batch_size, seed, count)
        steps = math.ceil(count / batching.batch_size)
        return cls(rows, batching, batching(rows, batching.batch_size, steps))

    def filled(self) -> Self:
        """With a last batch as large as the others, which can then share their compiled step."""
        if (steps := int(self.cardinality())) < 0:  # Each of several workers batches anew.
            return self
        dataset = self.batching(self.rows, self.batching.batch_size, steps, fill=True)
        return type(self)(self.rows, self.batching, self._transformed(dataset), *self._steps)

    def for_worker(self, worker: _shards.Worker) -> tuple[tf.data.Dataset, int, EncodedRows]:
        """The batches of a worker's replicas, in turn; the steps of an epoch; and its rows."""
        own = _shards.shard(self.rows, worker)
        sizes = _shards.batch_sizes(own, worker, self.batching.batch_size)
        dataset = self.batching(own.rows, sizes.ravel(), sizes.size, own.totals)
        return self._transformed(dataset), len(sizes), own.rows

    def unsampled(self, worker: _shards.Worker, batch_size: int) -> tf.data.Dataset:
        """A worker's rows in order, with the negatives that `negative_rate` leaves out."""
        rows = self.rows
        if rows.reading.negative_rate < 1:
            rows = rows.variant("unsampled", negative_rate=1.0, max_cache_bytes=0)
        own = _shards.shard(rows, worker)
        in_order = Batching(batch_size, None, own.totals.rows)
        return self._transformed(in_order(own.rows, batch_size, None, own.totals))

    def map(self, *args: Any, **kwargs: Any) -> Self:
        return self._then(operator.methodcaller("map", *args, **kwargs))

    def prefetch(self, *args: Any, **kwargs: Any) -> Self:
        return self._then(operator.methodcaller("prefetch", *args, **kwargs))

    def with_options(self, *args: Any, **kwargs: Any) -> Self:
        return self._then(operator.methodcaller("with_options", *args, **kwargs))

    @property
    def element_spec(self) -> Any:
        return self._dataset.element_spec

    def _inputs(self) -> list[tf.data.Dataset]:
        return [self._dataset]

    def _transformed(self, dataset: tf.data.Dataset) -> tf.data.Dataset:
        return functools.reduce(lambda x, step: step(x), self._steps, dataset)

    def _then(self, step: Step) -> Self:
        return type(self)(self.rows, self.batching, step(self._dataset), *self._steps, step)
