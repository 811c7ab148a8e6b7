"""Shares a source's rows out among workers, and a worker's among its replicas."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tfctr.data._rows import EncodedRows, Totals
from tfctr.io import DataError, Source
from tfctr.io._source import Chain, NoRows

_MAX_IMBALANCE = 1.5  # A worker's share of the files, over the mean. All wait for the slowest.


class Worker(NamedTuple):
    """One of `total` workers, each with so many replicas.

    `gather` maps this worker's `[n]` float64 to those of all, `[total, n]`. All must call it.
    """

    number: int
    total: int
    replicas: int
    gather: Callable[[np.ndarray], np.ndarray]


class Shard(NamedTuple):
    """A worker's rows, the number that each worker has, and the totals of all."""

    rows: EncodedRows
    counts: np.ndarray
    totals: Totals


def shard(rows: EncodedRows, worker: Worker) -> Shard:
    """Takes whole files, if they share out well enough, and otherwise every n-th row of all."""
    if worker.total == 1:
        return Shard(rows, np.array([rows.totals().rows]), rows.totals())
    source, share = rows.reading.source, (worker.number, worker.total)
    if positions := _own_files(parts := source.parts, worker):
        files = Chain([parts[position] for position in positions], whole=source)
        seed = rows.reading.seed + worker.number
        own = _counted(rows.variant(("files", *positions), source=files, seed=seed), worker)
        if _balanced(own.counts):
            return own
    return _counted(rows.variant(share, share=share), worker)


def batch_sizes(own: Shard, worker: Worker, batch_size: int) -> np.ndarray:
    """The sizes of a worker's batches, as `[steps, replicas]`. None is empty."""
    local, total = worker.replicas, own.totals.rows
    steps = min(math.ceil(total / batch_size), int(own.counts.min()) // local)
    if not steps:
        name = own.rows.reading.source.name
        raise DataError(f"{name} has too few rows, {total}, to give one to each replica.")
    ends = np.arange(1, steps + 1) * int(own.counts[worker.number]) // steps
    if worker.total == 1 and steps * batch_size >= total:  # The batches of one device.
        ends = np.minimum(np.arange(1, steps + 1) * batch_size, total - local)
        ends[-1] = total
    rows = np.diff(ends, prepend=0)[:, None]
    return rows // local + (np.arange(local) < rows % local)


def _counted(rows: EncodedRows, worker: Worker) -> Shard:
    try:
        count, weights = rows.totals()
    except NoRows:
        count, weights = 0, np.zeros(len(rows.reading.encoding.labels))
    each = worker.gather(np.array([count, *weights], np.float64))
    counts = each[:, 0].astype(np.int64)
    return Shard(rows, counts, Totals(int(counts.sum()), each[:, 1:].sum(axis=0)))


def _own_files(parts: list[Source], worker: Worker) -> list[int]:
    """Gives each file, the largest first, to the worker that has the least so far."""
    sizes = np.array([stamp.size if (stamp := part.stamp()) else 1 for part in parts], np.float64)
    sizes = worker.gather(sizes)[0]  # A file may grow between one worker's look and another's.
    loads, own = np.zeros(worker.total), []
    for position in np.argsort(-sizes, kind="stable"):
        least = loads.argmin()
        loads[least] += sizes[position]
        own += [position] * int(least == worker.number)
    return sorted(own) if _balanced(loads) else []


def _balanced(loads: np.ndarray) -> bool:
    mean = loads.mean()
    return bool(loads.max() <= _MAX_IMBALANCE * mean and loads.min() > mean / 4)
