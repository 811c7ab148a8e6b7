"""A Bloom filter of int64 keys, in an array of int64 whose length is a power of two."""

import numpy as np

from tfctr._utils import _hashing


def holds(words: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Marks the keys that were added, and by chance a few others."""
    places, bits = _places(words, keys)
    return words[places] & bits == bits


def add(words: np.ndarray, keys: np.ndarray) -> None:
    np.bitwise_or.at(words, *_places(words, keys))


def is_full(words: np.ndarray) -> bool:
    """Whether half of its bits are set. It then holds a tenth of all other keys by chance."""
    return bool(np.unpackbits(words[: 1 << 12].view(np.uint8)).mean() > 0.5)


def resized(words: np.ndarray, length: int) -> np.ndarray:
    """A filter of another length that holds the same keys."""
    if length >= len(words):
        return np.tile(words, length // len(words))
    return np.bitwise_or.reduce(words.reshape(-1, length))


def _places(words: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A key sets four bits of one word."""
    mixed = _hashing.mix(keys).numpy()
    bits = np.bitwise_or.reduce([1 << (mixed >> shift & 63) for shift in (0, 6, 12, 18)])
    return (mixed >> 24) % len(words), bits
