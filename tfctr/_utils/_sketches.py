"""Summaries of a stream that take bounded memory."""

import collections

import numpy as np
import pyarrow as pa

_MIN_PENDING = 1 << 18
_RARE_VALUES = 500_000
_RARE_BYTES = 64 << 20


class Counter:
    """Counts strings, in bounded memory.

    It holds up to `max_values` that have reached `min_count`, and the 500,000 next in line. Any
    others are forgotten whenever blocks are merged, the rarest and oldest first. So the counts are
    exact until there are that many rare values, and then too low for those that are far apart.
    """

    def __init__(self, min_count: int, max_values: int) -> None:
        self._min_count = min_count
        self.max_values = max_values
        self._parts: list[pa.Table] = []
        self._merged = self._pending = 0
        self.forgotten = 0

    def add(self, values: pa.Array, counts: pa.Array | np.ndarray) -> None:
        self._parts.insert(0, pa.table({"value": values.cast(pa.large_string()), "count": counts}))
        self._pending += len(values) + values.nbytes // 128
        if self._pending > max(self._merged // 2, _MIN_PENDING):
            self._merge()

    def totals(self) -> pa.Table:
        """The columns `value` and `count`."""
        self._merge()
        return self._parts[0]

    def _merge(self) -> None:
        parts = pa.concat_tables(self._parts)
        values = parts["value"].combine_chunks().dictionary_encode()
        counts = np.bincount(values.indices, parts["count"].to_numpy()).astype(np.int64)
        table = pa.table({"value": values.dictionary, "count": counts})
        rare = min(_RARE_VALUES, _RARE_BYTES * len(table) // max(table.nbytes, 1))
        capacity = min(int(np.sum(counts >= self._min_count)), self.max_values) + rare
        if len(table) > capacity:
            self.forgotten = max(self.forgotten, len(table) - capacity)
            table = table.take(np.sort(np.argsort(-counts, kind="stable")[:capacity]))
        self._parts, self._merged, self._pending = [table], len(table), 0


class Sample:
    """A uniform sample of rows, in their order. It does not depend on the sizes of the blocks."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._rng = np.random.default_rng([0, 2])
        self._tables: list[pa.Table] = []
        self._draws: list[np.ndarray] = []
        self._promised: collections.deque[np.ndarray] = collections.deque()
        self._threshold = 1.0

    def add(self, table: pa.Table) -> None:
        self.add_chosen(table.filter(self.choose(len(table))))

    def choose(self, rows: int) -> np.ndarray:
        """Marks those of the next rows that may enter, for a caller that makes only those."""
        draws = self._rng.random(rows)
        best = np.partition(draws, self._size)[self._size] if rows > self._size else 1
        keep = draws < min(self._threshold, best)
        self._promised.append(draws[keep])
        return keep

    def add_chosen(self, table: pa.Table) -> None:
        """Takes the rows that `choose` marked, in the order of its calls."""
        draws = self._promised.popleft()
        if len(draws) or not self._tables:
            self._tables.append(table)
            self._draws.append(draws)
        if sum(map(len, self._draws)) > 2 * self._size:
            self._trim()

    def rows(self) -> pa.Table:
        self._trim()
        return self._tables[0]

    def _trim(self) -> None:
        draws = np.concatenate(self._draws)
        if len(draws) > self._size:
            self._threshold = min(self._threshold, np.partition(draws, self._size)[self._size])
        keep = draws < self._threshold
        self._tables = [pa.concat_tables(self._tables).filter(keep).combine_chunks()]
        self._draws = [draws[keep]]
