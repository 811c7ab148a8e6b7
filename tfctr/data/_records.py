"""Encoded rows, kept so that later epochs parse no text, and read back in order or shuffled."""

import io
import math
import tempfile
import threading
import weakref
from collections.abc import Iterator

import numpy as np

from tfctr._utils import _allocator

MEMORY_BYTES = 64 << 20
_WINDOW_BYTES = 32 << 20
_CHUNKS_PER_WINDOW = 512


class Records:
    """Fixed-size records in memory or, past 64 MB, in a nameless file in the temporary folder.

    They are all appended first, and then read a window at a time. The system removes the file when
    the object or the process is gone.
    """

    def __init__(self, dtype: np.dtype) -> None:
        self.dtype = dtype
        self._file: io.BufferedIOBase | None = None
        self._held: list[np.ndarray] = []
        self._lock = threading.Lock()
        self._length = 0
        self._chunk = max(_WINDOW_BYTES // _CHUNKS_PER_WINDOW // dtype.itemsize, 1)

    def append(self, records: np.ndarray) -> None:
        self._held.append(records)
        self._length += len(records)
        if self._length * self.dtype.itemsize <= MEMORY_BYTES:
            return
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._file.writelines(part.view(np.uint8).data for part in self._held)
            self._file.flush()
        except OSError as error:
            raise OSError(
                f"Cannot keep the encoded rows, {self.dtype.itemsize} bytes each, in "
                f"{tempfile.gettempdir()} ({error}). Set TMPDIR to a folder with more room."
            ) from None
        self._held.clear()

    def windows(self, seed: tuple[int, ...] | None) -> Iterator[np.ndarray]:
        """Yields runs of consecutive records or, given a seed, random parts in random order.

        For those the file is cut into strata of one chunk for each window, and each window draws a
        chunk from every stratum. So even if the rows are sorted, every window resembles the whole.
        """
        size = self._chunk * _CHUNKS_PER_WINDOW
        if seed is None:
            for start in range(0, self._length, size // 8):
                yield self._read(np.array([start]), size // 8)
            return
        count, rng = math.ceil(self._length / size), np.random.default_rng(seed)
        turns = rng.integers(count or 1, size=_CHUNKS_PER_WINDOW)
        for index in range(count):
            chunks = np.arange(_CHUNKS_PER_WINDOW) * count + (turns + index) % count
            records = self._read(chunks * self._chunk, self._chunk).view(f"V{self.dtype.itemsize}")
            mixed = _allocator.empty(records.shape, records.dtype)
            yield records.take(rng.permutation(len(records)), 0, mixed, "clip").view(self.dtype)

    def sample(self, size: int) -> np.ndarray:
        """Up to so many records, drawn at random."""
        starts = np.random.default_rng(0).choice(self._length, min(size, self._length), False)
        return self._read(np.sort(starts), 1)

    def _read(self, starts: np.ndarray, size: int) -> np.ndarray:
        sizes = np.clip(self._length - starts, 0, size)
        records = _allocator.empty((int(sizes.sum()),), self.dtype)
        with self._lock:
            if self._file is None:
                self._file = io.BytesIO(b"".join(x.view(np.uint8).data for x in self._held))
                self._held.clear()
            for start, count, end in zip(starts, sizes, sizes.cumsum(), strict=True):
                self._file.seek(int(start) * self.dtype.itemsize)
                self._file.readinto(records[end - count : end].view(np.uint8).data)
        return records
