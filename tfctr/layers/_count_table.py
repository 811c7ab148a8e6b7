"""Sums by key and fold, in a hash table of fixed size. All in NumPy, between steps of training.

The low bits of a key say which combination of fields it belongs to, counted from 1, so that 0 is an
empty place. An *entry* is a key with a fold in the bits above those.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfctr._utils import _hashing

WAYS = 8  # The places in a bucket. Their keys fill one cache line.
FOLDS = 8
FOLD_SHIFT = 8
MAX_COMBINATIONS = (1 << FOLD_SHIFT) - 1
KEY_BITS = -(FOLDS << FOLD_SHIFT)

_FOLD_BITS = (FOLDS - 1) << FOLD_SHIFT
_MIN_PENDING = 1 << 21
_UNEVEN = 2  # Times √n, which is six standard deviations of the size of a fold.


class Entries(NamedTuple):
    """`[n]` entries with their `[n, labels, 2]` sums of weights and of weighted labels."""

    keys: np.ndarray
    sums: np.ndarray

    def merged(self) -> tuple["Entries", np.ndarray]:
        """Sums equal keys. Also returns where each entry went."""
        encoded = pa.array(self.keys).dictionary_encode()
        places, columns = np.asarray(encoded.indices), self.sums.reshape(-1, 2 * self.sums.shape[1])
        sums = np.stack([np.bincount(places, x).astype(np.float32) for x in columns.T], axis=1)
        return Entries(
            np.asarray(encoded.dictionary), sums.reshape(-1, *self.sums.shape[1:])
        ), places

    def take(self, rows: np.ndarray) -> "Entries":
        return Entries(self.keys[rows], self.sums[rows])

    @property
    def sizes(self) -> np.ndarray:
        return self.sums[:, :, 0].max(axis=1)


class Tally:
    """Adds entries up. Past its capacity, it forgets those with the least weight."""

    def __init__(self, capacity: int, labels: int) -> None:
        self._capacity = capacity
        self._parts = [Entries(np.zeros(0, np.int64), np.zeros((0, labels, 2), np.float32))]

    def add(self, entries: Entries) -> None:
        self._parts.append(entries)
        merged, *pending = (len(part.keys) for part in self._parts)
        if sum(pending) > max(merged, _MIN_PENDING):
            self.entries()

    def entries(self) -> Entries:
        if len(self._parts) > 1:
            entries, _ = Entries(*map(np.concatenate, zip(*self._parts, strict=True))).merged()
            if len(entries.keys) > self._capacity:
                entries = entries.take(
                    np.argpartition(-entries.sizes, self._capacity)[: self._capacity]
                )
            self._parts = [entries]
        return self._parts[0]


class CountTable(NamedTuple):
    """Keys as `[buckets, WAYS]`, the sums of each place, and those of each of its folds."""

    keys: np.ndarray
    totals: np.ndarray
    folds: np.ndarray

    @classmethod
    def of(cls, entries: Entries, buckets: int) -> "CountTable":
        """Places distinct entries. A full bucket keeps the keys with the most weight."""
        by_key, owners = Entries(entries.keys & ~_FOLD_BITS, entries.sums).merged()
        homes = _hashing.bucket(by_key.keys, buckets).numpy()
        # The bits of a float32 that is not negative sort as the number does.
        order = np.argsort((homes << 32) - by_key.sizes.view(np.int32))
        crowds = np.bincount(homes, minlength=buckets)
        ways = np.empty_like(order)
        ways[order] = np.arange(len(order)) - (crowds.cumsum() - crowds)[homes[order]]
        places, kept = homes * WAYS + ways, ways < WAYS

        shape = entries.sums.shape[1:]
        keys = np.zeros(buckets * WAYS, np.int64)
        totals = np.zeros((buckets * WAYS, *shape), np.float32)
        folds = np.zeros((buckets * WAYS * FOLDS, *shape), np.float32)
        keys[places[kept]], totals[places[kept]] = by_key.take(kept)
        own = entries.take(kept[owners])
        folds[places[owners][kept[owners]] * FOLDS + (own.keys >> FOLD_SHIFT) % FOLDS] = own.sums
        return cls(keys.reshape(buckets, WAYS), totals, folds)

    def entries(self) -> tuple[Entries, np.ndarray]:
        """What it holds, and for each entry the sums of its key's other folds."""
        rows = np.flatnonzero(self.folds[:, :, 0].any(axis=1))
        keys, sums = self.keys.ravel()[rows // FOLDS] | rows % FOLDS << FOLD_SHIFT, self.folds[rows]
        return Entries(keys, sums), self.totals[rows // FOLDS] - sums

    def uneven(self, room: int) -> tuple[np.ndarray, np.ndarray]:
        """Numbers from 1 the keys with a fold far heavier than chance, and gives their folds.

        Many copies of one row do that. Such a key's total is unlike anything that training read.
        """
        folds = self.folds.reshape(len(self.totals), FOLDS, *self.totals.shape[1:])
        heavy = np.flatnonzero(self.totals[:, :, 0].max(axis=1) > _UNEVEN**2)
        n = self.totals[heavy, :, 0]
        excess = (folds[heavy, :, :, 0].max(axis=1) - n / FOLDS - _UNEVEN * np.sqrt(n)).max(axis=1)
        places = heavy[np.argsort(-excess)[: min(np.count_nonzero(excess > 0), room - 1)]]
        numbers, chosen = np.zeros(len(folds)), np.zeros((room, *folds.shape[1:]))
        numbers[places], chosen[1 : len(places) + 1] = np.arange(len(places)) + 1, folds[places]
        return numbers, chosen.reshape(-1, *folds.shape[2:])
