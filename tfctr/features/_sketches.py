"""Summaries of a stream that take bounded memory."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_MIN_PENDING = 1 << 18


class Counter:
    """Counts strings, exactly until there are more than `capacity` distinct ones.

    Past that, the rarest are forgotten whenever blocks are merged, so frequent values survive.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._parts: list[pa.Table] = []
        self._merged = self._pending = 0
        self.forgotten = 0

    def add(self, values: pa.Array, counts: pa.Array | np.ndarray) -> None:
        self._parts.append(pa.table({"value": values.cast(pa.large_string()), "count": counts}))
        self._pending += len(values)
        if self._pending > max(self._merged, _MIN_PENDING):
            self._merge()

    def totals(self) -> pa.Table:
        """The columns `value` and `count`."""
        self._merge()
        return self._parts[0]

    def _merge(self) -> None:
        groups = pa.concat_tables(self._parts).group_by("value", use_threads=False)
        table = groups.aggregate([("count", "sum")]).select(["value", "count_sum"])
        table = table.rename_columns(["value", "count"])
        if len(table) > self._capacity:
            self.forgotten = max(self.forgotten, len(table) - self._capacity)
            table = table.take(pc.sort_indices(table, [("count", "descending")])[: self._capacity])
        self._parts, self._merged, self._pending = [table], len(table), 0


class Sample:
    """A uniform sample of rows, in their order. It does not depend on the sizes of the blocks."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._rng = np.random.default_rng([0, 2])
        self._tables: list[pa.Table] = []
        self._draws: list[np.ndarray] = []
        self._threshold = 1.0

    def add(self, table: pa.Table) -> None:
        draws = self._rng.random(len(table))
        keep = draws < self._threshold
        self._tables.append(table.filter(keep))
        self._draws.append(draws[keep])
        if sum(map(len, self._draws)) > 2 * self._size:
            self._trim()

    def rows(self) -> pa.Table:
        self._trim()
        return self._tables[0]

    def _trim(self) -> None:
        draws = np.concatenate(self._draws)
        if len(draws) > self._size:
            self._threshold = np.partition(draws, self._size)[self._size]
        keep = draws < self._threshold
        self._tables = [pa.concat_tables(self._tables).filter(keep).combine_chunks()]
        self._draws = [draws[keep]]
