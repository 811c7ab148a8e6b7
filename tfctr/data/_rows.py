"""A source's rows, encoded once and kept for later epochs."""

import math
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfctr._utils import _parallel
from tfctr.data._records import MEMORY_BYTES, Records
from tfctr.features import _columns
from tfctr.features._categories import Distinct
from tfctr.features._kinds import Categorical, MultiValued, Timestamp
from tfctr.features._labels import LabelReader, read_weights
from tfctr.io import Source, _text, _times
from tfctr.io._blank_rows import read_rows
from tfctr.io._source import Block

if TYPE_CHECKING:
    from tfctr.features._spec import FeatureSpec


class Reading(NamedTuple):
    """Which rows are encoded, and how. `share=(i, n)` is each n-th row from the i-th."""

    spec: "FeatureSpec"
    source: Source
    labelled: bool
    negative_rate: float
    max_cache_bytes: int | None
    share: tuple[int, int] = (0, 1)


class EncodedRows:
    """Reads, checks and encodes every row at first use, and again if a file has changed since.

    Rows that outgrow the cache are only counted then, and each epoch reads the source anew.
    """

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        spec = reading.spec
        self._label, self._weight = (spec.label, spec.weight) if reading.labelled else (None, None)
        layout = [(name, t.dtype.as_numpy_dtype, t.shape[1:]) for name, t in spec.tensors.items()]
        layout += [("label", np.float32, (1,))] * reading.labelled
        layout += [("weight", np.float32, ())] * bool(self._weight or reading.negative_rate < 1)
        self.dtype = np.dtype(layout)
        free = shutil.disk_usage(tempfile.gettempdir()).free
        limit = free // 2 if reading.max_cache_bytes is None else reading.max_cache_bytes
        self._capacity = max(limit, MEMORY_BYTES) // self.dtype.itemsize
        self._lock = threading.Lock()
        self._stamps: list | None = None
        self._records: Records | None = None
        self._count = 0

    def count(self) -> int:
        """How many rows there are now. Files that were deleted live on in the cache."""
        with self._lock:
            stamps = [part.stamp() for part in self.reading.source.parts]
            if self._stamps is None or any(
                now not in (None, then) for now, then in zip(stamps, self._stamps, strict=True)
            ):
                self._load()
                self._stamps = stamps
            return self._count

    def windows(self, seed: tuple[int, ...] | None) -> Iterator[np.ndarray]:
        """Yields every row once, in large runs: in order if `seed` is None, or else shuffled."""
        count = self.count()
        if self._records is not None:
            yield from self._records.windows(seed)
        elif seed is None:
            yield from self._encode()
        else:  # Each pass takes a random part of the whole source, so a sorted one is still mixed.
            passes = math.ceil(1.05 * count / self._capacity)
            for turn in range(passes):
                records = Records(self.dtype)
                for rows in self._encode(_random_part(turn, passes, seed)):
                    records.append(rows)
                yield from records.windows((*seed, turn))

    def _load(self) -> None:
        self._records, self._count = Records(self.dtype), 0
        for rows in self._encode():
            self._count += len(rows)
            if self._records is None or self._count > self._capacity:
                self._records = None
            else:
                self._records.append(rows)

    def _encode(self, part: Callable[[int], np.ndarray] | None = None) -> Iterator[np.ndarray]:
        self.reading.spec.encoder  # noqa: B018 (It is built on first use, which one thread must do.)
        return _parallel.ordered_map(self._encode_block, self._chosen(part))

    def _chosen(
        self, part: Callable[[int], np.ndarray] | None
    ) -> Iterator[tuple[Block, dict[str, np.ndarray]]]:
        """Yields the rows to encode, with their labels and weights."""
        spec, source, _, rate, _, (index, count) = self.reading
        labels = LabelReader(self._label) if self._label else None
        learnt = spec.label_statistics
        rng, first = np.random.default_rng([index, 5]), 0
        columns = [*spec.columns, *filter(None, [self._label, self._weight])]
        for block in read_rows(source, columns, spec.label):
            keep = np.arange(first, first := first + len(block)) % count == index
            targets = {"weight": read_weights(block, self._weight)} if self._weight else {}
            if labels:
                y = labels.read_binary(block) if learnt and learnt.binary else labels.read(block)
                targets["label"] = y[:, None]
                if learnt and rate < 1:
                    # A kept negative weighs for those left out. The mean weight stays as it was.
                    chance = np.where(y > 0, 1, rate)
                    keep &= rng.random(len(block)) < chance
                    kept = learnt.mean + (1 - learnt.mean) * rate
                    targets["weight"] = targets.get("weight", 1) * kept / chance
            if part:
                keep &= part(len(block))
            if keep.all():
                yield block, targets
            elif keep.any():
                yield block.filter(keep), {name: x[keep] for name, x in targets.items()}

    def _encode_block(self, chosen: tuple[Block, dict[str, np.ndarray]]) -> np.ndarray:
        block, targets = chosen
        rows = np.empty(len(block), self.dtype)
        with tf.device("CPU"):
            for name, tensor in {**_encode_features(self.reading.spec, block), **targets}.items():
                rows[name] = tensor
        return rows


def _random_part(index: int, count: int, seed: tuple[int, ...]) -> Callable[[int], np.ndarray]:
    rng = np.random.default_rng([*seed, 6])
    return lambda rows: rng.integers(count, size=rows) == index


def _encode_features(spec: "FeatureSpec", block: Block) -> dict[str, tf.Tensor]:
    categories, columns = [], {}
    for feature in spec.features:
        if isinstance(feature, Categorical):
            categories.append(_columns.read_text(block, feature).dictionary_encode())
        elif isinstance(feature, MultiValued):
            columns[feature.name] = _text.to_tensor(_columns.read_text(block, feature))
        elif isinstance(feature, Timestamp):
            columns[feature.name] = _times.read(block, feature.name, feature.format)
        else:
            columns[feature.name] = _columns.read_floats(block, feature)
    return spec.encoder.encode(spec.fields, _distinct(categories) if categories else None, columns)


def _distinct(columns: list[pa.DictionaryArray]) -> Distinct:
    text = _text.to_tensor(pa.concat_arrays([column.dictionary for column in columns]))
    counts = [len(column.dictionary) for column in columns]
    positions = np.stack([column.indices for column in columns])
    positions += np.cumsum([0, *counts[:-1]], dtype=np.int32)[:, None]
    return Distinct(text, counts, positions)
