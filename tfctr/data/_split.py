"""Holding rows out."""

import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from tfctr._utils import _checks, _hashing
from tfctr._utils._sketches import Sample
from tfctr.features import _infer
from tfctr.features._kinds import Timestamp
from tfctr.io import _cells, _text, _times
from tfctr.io._open import SourceLike, open_repeatable
from tfctr.io._source import Block, Chain, DataError, Source, Stamp

# Says which rows of a block are held out, given the number of the file that it is from.
Rule = Callable[[Block, int], np.ndarray]

_TIME_SAMPLE = 200_000


def split(
    source: SourceLike,
    fraction: float = 0.1,
    *,
    group: str | None = None,
    time: str | Timestamp | None = None,
    seed: int = 0,
) -> tuple[Source, Source]:
    """Splits a source into two, at random, by group or by time, without copying it.

    Every row is in exactly one part, the same one on every pass, and both keep the order of rows.
    Only a `tf.data.Dataset` is copied, to a temporary file, because it may shuffle itself.

    Args:
        source: The rows to split.
        fraction: The share of the rows, or of the groups, that goes to the second part.
        group: A column, such as the user. Rows with the same value in it stay together.
        time: A column of timestamps or numbers. The second part has the latest rows. Rows of
            the same time stay together, and those without one train. This reads the source.
        seed: Chooses a split at random or by group.

    Returns:
        The training rows and the held-out rows.

    Example:
        >>> train, valid = tfctr.split(tfctr.datasets.synthetic_clicks(1000), group="user_id")
        >>> spec = tfctr.FeatureSpec.infer(train, label="click")
    """
    _checks.positive("fraction", fraction, below=1)
    if group is not None and time is not None:
        raise _checks.invalid("group", "None beside `time`", group)
    seed = _checks.integer("seed", seed, minimum=0)
    whole = open_repeatable(source)

    column: str | None
    rule: Rule
    if time is not None:
        column, rule = _by_time(whole, time, fraction)
    else:
        # Splitting a part again by the same draws would find none of its rows on the other side.
        salt = _hashing.salt(f"split {seed}" + " again" * max(map(_depth, whole.parts)))
        column, rule = group, functools.partial(_by_chance, group, fraction, salt)
    train, valid = (
        Chain([_Part(part, i, column, rule, held_out) for i, part in enumerate(whole.parts)])
        for held_out in (False, True)
    )
    return train, valid


def _by_chance(
    group: str | None, fraction: float, salt: int, block: Block, file: int
) -> np.ndarray:
    # A hash, so that a row's side depends neither on the blocks nor on which files a worker reads.
    if group is None:
        keys = block.rows ^ _hashing.salt(f"file {file}")
    else:
        keys = _text.tokens(_text.to_tensor(_cells.read_text(block, group))).numpy()
    draws = _hashing.multi_hash(keys ^ salt, 1, 2**31).numpy()
    return draws[:, 0] < fraction * 2**31


def _by_time(source: Source, time: str | Timestamp, fraction: float) -> tuple[str, Rule]:
    feature = time if isinstance(time, Timestamp) else _infer.declare(source, [time], None)[0]

    def read(block: Block) -> np.ndarray:
        if isinstance(feature, Timestamp):
            seconds = _times.read(block, feature.name, feature.format)
            return np.where(seconds < 0, np.nan, seconds)
        return _cells.read_numbers(block, feature.name, "A time is a timestamp or a number.")

    sample = Sample(_TIME_SAMPLE)
    for block in source.read([feature.name]):
        sample.add(pa.table({"time": read(block)}))
    times = sample.rows()["time"].to_numpy()
    values, counts = np.unique(times[~np.isnan(times)], return_counts=True)
    if len(values) < 2:
        raise DataError(f"{source.name}: column {feature.name!r} has no two times to cut between.")
    later = 1 - counts.cumsum()[:-1] / counts.sum()
    cut = values[1 + np.abs(later - fraction).argmin()]
    return feature.name, lambda block, file: read(block) >= cut


def _depth(source: Source) -> int:
    return 1 + _depth(source._whole) if isinstance(source, _Part) else 0


class _Part(Source):
    def __init__(
        self, whole: Source, number: int, column: str | None, rule: Rule, held_out: bool
    ) -> None:
        self._whole, self._number, self._held_out = whole, number, held_out
        self._column, self._rule = column, rule

    @property
    def name(self) -> str:
        return f"{self._whole.name} ({'held-out' if self._held_out else 'training'} part)"

    @property
    def column_names(self) -> list[str]:
        return self._whole.column_names

    def with_label(self, label: str) -> Source:
        if (whole := self._whole.with_label(label)) is self._whole:
            return self
        return _Part(whole, self._number, self._column, self._rule, self._held_out)

    def stamp(self) -> Stamp | None:
        return self._whole.stamp()

    def _missing_column_hint(self) -> str:
        return self._whole._missing_column_hint()

    def _blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        needed = [] if self._column is None else [self._column]
        for block in self._whole._blocks(list(dict.fromkeys([*columns, *needed]))):
            if len(block):
                wanted = Block(block.table.select(columns), block.origin, block.rows)
                yield wanted.filter(self._rule(block, self._number) == self._held_out)
