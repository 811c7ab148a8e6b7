"""Sums by key and fold, in a hash table of fixed size. All in NumPy, between steps of training.

The low bits of a key say which combination of fields it belongs to, counted from 1, so that 0 is an
empty place. An *entry* is a key with a fold in the bits above those.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfctr._utils import _hashing, _parallel

WAYS = 8  # The places in a bucket. Their keys fill one cache line.
FOLDS = 8
FOLD_SHIFT = 8
MAX_COMBINATIONS = (1 << FOLD_SHIFT) - 1
KEY_BITS = -(FOLDS << FOLD_SHIFT)

_FOLD_BITS = (FOLDS - 1) << FOLD_SHIFT
_MIN_PENDING = 1 << 22
_UNEVEN = 2  # Times √n, which is six standard deviations of the size of a fold.


class Entries(NamedTuple):
    """`[n]` entries with their `[n, labels, 2]` sums of weights and of weighted labels."""

    keys: np.ndarray
    sums: np.ndarray

    def merged(self) -> tuple["Entries", np.ndarray]:
        """Sums equal keys. Also returns where each entry went."""
        encoded = pa.array(self.keys).dictionary_encode()
        keys, places = np.asarray(encoded.dictionary), np.asarray(encoded.indices)
        # As a complex number, a label's two sums are added in one quick pass.
        sums = np.zeros((len(keys), self.sums.shape[1]), np.complex128)
        for own, x in zip(sums.T, self.sums.view(np.complex64)[..., 0].T, strict=True):
            np.add.at(own, places, x.astype(own.dtype))
        return Entries(keys, sums.astype(np.complex64)[..., None].view(np.float32)), places

    def take(self, rows: np.ndarray) -> "Entries":
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Entries(self.keys[rows], self.sums.take(rows, axis=0))

    def by_combination(self, count: int) -> list["Entries"]:
        which = self.keys.astype(np.uint8)
        keys, sums = self.take(np.argsort(which, kind="stable"))
        ends = np.bincount(which, minlength=1 + count).cumsum()[1:-1]
        return list(map(Entries, np.split(keys, ends), np.split(sums, ends)))

    @property
    def sizes(self) -> np.ndarray:
        """The weights, as the bits of their float32, which sort as the numbers do."""
        return self.sums[:, :, 0].max(axis=1).view(np.int32)

    @property
    def ranks(self) -> np.ndarray:
        """Numbers that sort by size, and then by key, so that a key's folds fare alike."""
        return self.sizes.astype(np.int64) << 32 | self.keys >> 32 & 0xFFFFFFFF


def joined(parts: Iterable[Entries]) -> Entries:
    return Entries(*map(np.concatenate, zip(*parts, strict=True)))


class Tally:
    """Adds entries up. Past its capacity, it forgets those with the least weight.

    Each combination is merged apart, which fits the cache and can use every core.
    """

    def __init__(self, capacity: int, start: Sequence[Entries]) -> None:
        self._capacity, self._merged = capacity, list(start)
        self._pending: list[Sequence[Entries]] = []

    def add(self, each: Sequence[Entries]) -> None:
        """Takes the entries of each combination."""
        self._pending.append(each)
        if sum(map(_length, self._pending)) > max(2 * _length(self._merged), _MIN_PENDING):
            self._merge()

    def entries(self) -> Entries:
        if self._pending:
            self._merge()
        return joined(self._merged)

    def _merge(self) -> None:
        parts, self._pending = zip(self._merged, *self._pending, strict=True), []
        self._merged = list(_parallel.ordered_map(lambda x: joined(x).merged()[0], parts))
        if (excess := _length(self._merged) - self._capacity) > 0:
            ranks = [own.ranks for own in self._merged]
            least = np.partition(np.concatenate(ranks), excess)[excess]
            self._merged = [x.take(r >= least) for x, r in zip(self._merged, ranks, strict=True)]


def _length(each: Sequence[Entries]) -> int:
    return sum(len(own.keys) for own in each)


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
        order = np.argsort((homes << 32) - by_key.sizes)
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
        numbers, chosen = np.zeros(len(folds), np.float32), np.zeros((room, *folds.shape[1:]))
        numbers[places], chosen[1 : len(places) + 1] = np.arange(len(places)) + 1, folds[places]
        return numbers, chosen.reshape(-1, *folds.shape[2:])
