"""Holding rows out."""

from collections.abc import Iterator, Sequence

import numpy as np

from tfctr import _checks
from tfctr.io._open import SourceLike, open_source
from tfctr.io._source import Block, Source


def split(source: SourceLike, fraction: float = 0.1, *, seed: int = 0) -> tuple[Source, Source]:
    """Splits a source at random into two, without reading or copying it.

    Every row is in exactly one part, the same one on every pass, and both keep the order of rows.

    Args:
        source: The rows to split.
        fraction: The chance that a row goes to the second part.
        seed: Chooses the split.

    Returns:
        The training rows and the held-out rows.

    Example:
        >>> train, valid = tfctr.split(tfctr.datasets.synthetic_clicks(1000), fraction=0.2)
        >>> spec = tfctr.FeatureSpec.infer(train, label="click")
    """
    if _checks.number("fraction", fraction, below=1) == 0:
        raise _checks.invalid("fraction", "above 0", fraction)
    seed = _checks.integer("seed", seed, minimum=0)
    whole = open_source(source)
    return _Part(whole, fraction, seed, held_out=False), _Part(whole, fraction, seed, held_out=True)


class _Part(Source):
    def __init__(self, whole: Source, fraction: float, seed: int, *, held_out: bool) -> None:
        self._whole = whole
        self._fraction = fraction
        self._seed = seed
        self._held_out = held_out

    @property
    def name(self) -> str:
        return f"{self._whole.name} ({'held-out' if self._held_out else 'training'} part)"

    @property
    def column_names(self) -> list[str]:
        return self._whole.column_names

    def _missing_column_hint(self) -> str:
        return self._whole._missing_column_hint()

    def _blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        # One draw per row from one stream, so that the size of the blocks does not matter. The
        # second word keeps it apart from a `default_rng(seed)` that may have made the data.
        rng = np.random.default_rng([self._seed, 1])
        for block in self._whole.read(columns):
            yield block.filter((rng.random(len(block)) < self._fraction) == self._held_out)
