"""A synthetic log shaped like Criteo's, and the sizes of the models that are timed on it."""

import numpy as np
import pyarrow as pa

BATCH = 1024
STEP_ROWS = 32 * BATCH  # The rows that a race of training steps goes over.
SIZES = [64] * 13 + [
    1460, 583, 305_000, 120_000, 305, 24, 12_517, 633, 3, 93_145, 5683, 220_000, 3194,
    27, 14_992, 140_000, 10, 5652, 2173, 4, 150_000, 18, 15, 8600, 105, 9000,
]  # fmt: skip
NAMES = [f"f{i}" for i in range(len(SIZES))]
CANDIDATES = NAMES[-8:]

WIDTH, DEEP, CROSS_LAYERS = 16, (400, 400, 400), 3
MEMO_WIDTH, MEMO_DEEP, SHRINK_UNITS, HASHES = 10, (400, 400), 390, 2


def sizes(scale: int = 1) -> list[int]:
    """The fields' sizes: about 1M rows in all, or 10M at a scale of 10."""
    return [size * scale if size > 50_000 else size for size in SIZES]


def ids(rows: int, scale: int = 1, seed: int = 0) -> dict[str, np.ndarray]:
    """Log-uniform ids, so that a few values are common and most are rare."""
    rng = np.random.default_rng(seed)
    return {
        name: (size ** rng.random(rows)).astype(np.int32) - 1
        for name, size in zip(NAMES, sizes(scale), strict=True)
    }


def labels(rows: int) -> np.ndarray:
    return (np.random.default_rng(1).random(rows) < 0.25).astype(np.int8)


def table(rows: int, seed: int = 0) -> pa.Table:
    """The log as text, with 8 hexadecimal digits for each value."""
    columns = {}
    for (name, column), size in zip(ids(rows, seed=seed).items(), SIZES, strict=True):
        words = pa.array([f"{i * 2654435761 % 2**32:08x}" for i in range(size)])
        columns[name] = words.take(column)
    return pa.table({"label": labels(rows), **columns})
