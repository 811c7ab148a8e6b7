"""A source's rows, encoded once and kept for later epochs."""

import contextlib
import math
import shutil
import tempfile
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfctr._utils import _allocator, _parallel
from tfctr.data._records import MEMORY_BYTES, Records
from tfctr.io import DataError, Source
from tfctr.io._blank_rows import read_rows
from tfctr.io._source import Block, Stamp, pieces

Arrays = dict[str, np.ndarray]

_HEAD_ROWS = 100
_SLOTS_IN_A_RUN = 1 << 19


class Encoding(NamedTuple):
    """What a spec says about the rows that it reads.

    Attributes:
        tensors: What is kept of a batch, beside the labels.
        columns: The columns to read, those of the labels and the weight too.
        encode: Makes the tensors of a block.
        restore: Adds the rest of a batch to them.
        labels: The names of the labels. There are none for rows that are only scored.
        label_reader: Makes what reads each label, and its weights, during one pass.
        clicks: For each label, whether a value above 0 makes its row a positive.
        weighted: Whether the weights may differ from 1.
    """

    tensors: Mapping[str, tf.TensorSpec]
    columns: Sequence[str]
    encode: Callable[[Block], Mapping[str, tf.Tensor | np.ndarray]]
    restore: Callable[[Mapping[str, np.ndarray]], Arrays]
    labels: Sequence[str]
    label_reader: Callable[[], Callable[[Block], Mapping[str, tuple[np.ndarray, np.ndarray]]]]
    clicks: Sequence[bool]
    weighted: bool


class Reading(NamedTuple):
    """Which rows are encoded, and how. `share=(i, n)` is each n-th row from the i-th."""

    encoding: Encoding
    source: Source
    negative_rate: float = 1.0
    seed: int = 0
    max_cache_bytes: int | None = None
    share: tuple[int, int] = (0, 1)


class Totals(NamedTuple):
    """How many rows there are, and their summed weight for each label."""

    rows: int
    weights: np.ndarray


class EncodedRows:
    """Reads, checks and encodes every row at first use, and again if a file has been replaced.

    Rows that are appended to a file later are left out. Rows that outgrow the cache are only
    counted, and each epoch reads the source anew.
    """

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        encoding, labels = reading.encoding, len(reading.encoding.labels)
        layout = [(k, t.dtype.as_numpy_dtype, t.shape[1:]) for k, t in encoding.tensors.items()]
        layout += [("label", np.float32, (labels,))] * bool(labels)
        self.weighted = bool(labels) and (encoding.weighted or reading.negative_rate < 1)
        self.dtype = np.dtype(layout + [("weight", np.float64, (labels,))] * self.weighted)
        free = shutil.disk_usage(tempfile.gettempdir()).free
        limit = free // 2 if reading.max_cache_bytes is None else reading.max_cache_bytes
        self._capacity = max(limit, MEMORY_BYTES) // self.dtype.itemsize
        self._lock = threading.Lock()
        self._stamps: list[Stamp | None] | None = None
        self._records: Records | None = None
        self._totals, self._head = Totals(0, np.zeros(labels)), b""
        self._variants: dict[Hashable, EncodedRows] = {}

    def variant(self, key: Hashable, **changes: Any) -> "EncodedRows":
        """The rows of another reading. They are kept under the key, and so encoded only once."""
        if key not in self._variants:
            self._variants[key] = EncodedRows(self.reading._replace(**changes))
        return self._variants[key]

    def totals(self) -> Totals:
        """Brings the rows up to date, and counts them. Deleted files live on in the cache."""
        with self._lock:
            stamps = [part.stamp() for part in self.reading.source.parts]
            if self._stamps is None or self._replaced(self._stamps, stamps):
                self._load()
            self._stamps = stamps
            return self._totals

    def runs(self, seed: tuple[int, ...] | None, extra: int = 0) -> Iterator[Arrays]:
        """Yields every row once, in order if `seed` is None, and then the first `extra` again."""
        size, start = max(_SLOTS_IN_A_RUN // self.dtype["ids"].shape[0], 1), []
        for window in self._windows(seed):
            if extra:
                start.append(window[:extra].copy())
                extra -= len(start[-1])
            yield from (self.arrays(window[i : i + size]) for i in range(0, len(window), size))
        yield from map(self.arrays, start)

    def arrays(self, records: np.ndarray) -> Arrays:
        """The tensors of a batch of some records, with any `label` and `weight`."""
        stored = {name: _allocator.copy(records[name]) for name in self.dtype.names or ()}
        return self.reading.encoding.restore(stored)

    def sample(self, size: int) -> Arrays:
        """About so many rows from all over the cache, or none if they have outgrown it."""
        return self.arrays(self._records.sample(size) if self._records else np.empty(0, self.dtype))

    def _windows(self, seed: tuple[int, ...] | None) -> Iterator[np.ndarray]:
        count = self._totals.rows
        if self._records is not None:
            yield from self._records.windows(seed)
        elif seed is None:
            yield from self._encode(count)
        else:  # Each pass takes a random part of the whole source, so a sorted one is still mixed.
            passes = math.ceil(1.05 * count / self._capacity)
            for turn in range(passes):
                records = Records(self.dtype)
                for rows in self._encode(count, _random_part(turn, passes, seed)):
                    records.append(rows)
                yield from records.windows((*seed, turn))

    def _replaced(self, before: list[Stamp | None], now: list[Stamp | None]) -> bool:
        """Whether a file has changed, other than by growing behind the same first rows."""
        changed = [(a, b) for a, b in zip(before, now, strict=True) if b not in (None, a)]
        if not changed or any(a is None or b is None or b.size <= a.size for a, b in changed):
            return bool(changed)
        with contextlib.suppress(DataError):  # The writer is in the middle of a row.
            head = b"".join(rows.tobytes() for rows in self._encode(_HEAD_ROWS))
            return not head.startswith(self._head)
        return False

    def _load(self) -> None:
        records: Records | None = Records(self.dtype)
        count, weights, head = 0, np.zeros_like(self._totals.weights), b""
        for rows in self._encode():
            head += rows[: max(_HEAD_ROWS - count, 0)].tobytes()
            count += len(rows)
            weights += rows["weight"].sum(axis=0) if self.weighted else len(rows)
            if records is None or count > self._capacity:
                records = None
            else:
                records.append(rows)
        self._records, self._totals, self._head = records, Totals(count, weights), head

    def _encode(
        self, limit: float = math.inf, part: Callable[[int], np.ndarray] | None = None
    ) -> Iterator[np.ndarray]:
        return _parallel.ordered_map(self._encode_block, self._chosen(limit, part))

    def _chosen(
        self, limit: float, part: Callable[[int], np.ndarray] | None
    ) -> Iterator[tuple[Block, dict[str, np.ndarray]]]:
        """Yields the rows to encode, a few at a time if they are wide, with labels and weights."""
        encoding, source, rate, seed, _, (index, count) = self.reading
        read_labels, rng, first = encoding.label_reader(), np.random.default_rng([seed, 5]), 0
        label, columns = next(iter(encoding.labels), None), encoding.columns
        for block in read_rows(source, columns, label) if label else source.read_any(columns):
            keep = np.arange(first, first := first + len(block)) % count == index
            targets = {}
            if encoding.labels:
                y, weights = np.stack(list(read_labels(block).values()), axis=-1)
                if rate < 1:  # A negative that is kept weighs for those that are left out.
                    chance = np.where((y[:, encoding.clicks] > 0).any(axis=1), 1, rate)
                    keep &= rng.random(len(block)) < chance
                    weights /= chance[:, None]
                targets = {"label": y, **({"weight": weights} if self.weighted else {})}
            keep &= keep.cumsum() <= limit
            limit -= keep.sum()
            if part:
                keep &= part(len(block))
            kept, start = block if keep.all() else block.filter(keep), 0
            targets = {name: x[keep] for name, x in targets.items()}
            for piece in pieces(kept, encoding.tensors["ids"].shape[1]):
                rows = slice(start, start := start + len(piece))
                yield piece, {name: x[rows] for name, x in targets.items()}
            if not limit:
                return

    def _encode_block(self, chosen: tuple[Block, dict[str, np.ndarray]]) -> np.ndarray:
        block, targets = chosen
        rows = _allocator.empty((len(block),), self.dtype)
        for name, tensor in {**self.reading.encoding.encode(block), **targets}.items():
            rows[name] = tensor
        return rows


def _random_part(index: int, count: int, seed: tuple[int, ...]) -> Callable[[int], np.ndarray]:
    rng = np.random.default_rng([*seed, 6])
    return lambda rows: rng.integers(count, size=rows) == index
