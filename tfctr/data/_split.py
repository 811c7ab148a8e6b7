"""Holding rows out."""

import functools
from collections.abc import Callable
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfctr._utils import _checks, _hashing
from tfctr._utils._sketches import Sample
from tfctr.io import _cells, _dates, _text, _times
from tfctr.io._filtered import Filtered, require
from tfctr.io._open import SourceLike, open_repeatable
from tfctr.io._row_facts import KEY
from tfctr.io._source import Block, DataError, Source

# Says which rows of a block are held out.
Rule = Callable[[Block], np.ndarray]

_TIME_SAMPLE = 200_000
_TEXT_SAMPLE = 20_000
_TOLERANCE = 2.05  # A part may be about twice as large or as small as was asked.


class TimeColumn(Protocol):
    """What is needed of a `tfctr.Timestamp`."""

    @property
    def name(self) -> str: ...

    @property
    def format(self) -> str | None: ...


def split(
    source: SourceLike,
    fraction: float = 0.1,
    *,
    group: str | None = None,
    time: str | TimeColumn | None = None,
    seed: int = 0,
) -> tuple[Source, Source]:
    """Splits a source into two, at random, by group or by time, without copying it.

    Every row is in exactly one part, the same one on every pass, and both keep the order of rows.
    At random, a row's side follows from what it and the rows just before it in its file hold. So
    it stays the same when other files come and go, when the file is moved and when rows are added.
    Only a `tf.data.Dataset` is copied, to a temporary file, because it may shuffle itself.

    Args:
        source: The rows to split.
        fraction: The share of the rows, or of the groups, that goes to the second part.
        group: A column, such as the user. Rows with the same value in it stay together.
        time: A column of timestamps or numbers, or a `tfctr.Timestamp`. The second part has the
            latest rows. Rows of the same time stay together, and those without one train. It is
            an error if that leaves a part far from its share. This reads the source.
        seed: Chooses a split at random or by group.

    Returns:
        The training rows and the held-out rows.

    Examples:
        >>> train, valid = tfctr.split(tfctr.datasets.synthetic_clicks(1000), group="user_id")
        >>> spec = tfctr.FeatureSpec.infer(train, label="click")
    """
    _checks.positive("fraction", fraction, below=1)
    if group is not None and time is not None:
        raise _checks.invalid("group", "None beside `time`", group)
    seed = _checks.integer("seed", seed, minimum=0)
    whole = open_repeatable(source)

    rule: Rule
    if time is not None:
        column = time if isinstance(time, str) else time.name
        require(whole, column)
        rule = _by_time(whole, column, time_reader(whole, time), fraction)
    else:
        column = KEY if group is None else require(whole, group)
        # Splitting a part again by the same draws would find none of its rows on the other side.
        salt = _hashing.salt(f"split {seed}" + " again" * max(map(_depth, whole.parts)))
        rule = functools.partial(by_chance, column, fraction, salt)
    return (
        Filtered(whole, [column], lambda block: ~rule(block), " (training part)"),
        Filtered(whole, [column], rule, " (held-out part)"),
    )


def by_chance(column: str, fraction: float, salt: int, block: Block) -> np.ndarray:
    if column == KEY:
        keys = block.table[KEY].to_numpy()
    else:
        keys = _text.tokens(_text.to_tensor(_cells.read_text(block, column))).numpy()
    return _hashing.bucket(keys ^ salt, 2**31).numpy() < fraction * 2**31


def time_reader(source: Source, time: str | TimeColumn) -> Callable[[Block], np.ndarray]:
    """Reads times as numbers in their order, with NaN for a gap."""
    if not isinstance(time, str):
        return lambda block: _times.read_instants(block, time.name, time.format)
    sample = Sample(_TEXT_SAMPLE)
    for block in source.read([time]):
        if pa.types.is_timestamp(block.table[time].type):
            return lambda block: _times.read_instants(block, time, None)
        sample.add(pa.table({time: pc.utf8_trim_whitespace(_cells.read_text(block, time))}))
    if dates := _dates.recognise(source.name, time, sample.rows()[time].combine_chunks()):
        return lambda block: _times.read_instants(block, time, dates.format)
    return lambda block: _cells.read_numbers(block, time, "A time is a timestamp or a number.")


def _by_time(
    source: Source, column: str, read: Callable[[Block], np.ndarray], fraction: float
) -> Rule:
    sample = Sample(_TIME_SAMPLE)
    for block in source.read([column]):
        sample.add(pa.table({"time": read(block)}))
    times = sample.rows()["time"].to_numpy()
    values, counts = np.unique(times[~np.isnan(times)], return_counts=True)
    if len(values) < 2:
        raise DataError(f"{source.name}: column {column!r} has no two times to cut between.")
    later = (counts.sum() - counts.cumsum()[:-1]) / len(times)
    ratios = np.abs(np.log([later / fraction, (1 - later) / (1 - fraction)])).max(axis=0)
    near = ratios <= np.log(_TOLERANCE)
    best = np.lexsort([np.abs(later - fraction), ~near])[0]
    if not near[best]:
        raise DataError(
            f"{source.name}: rows with the same time in {column!r} stay together, so the nearest "
            f"cut holds out {later[best]:.1%} of the rows, not {fraction:.1%}. Ask for that "
            "fraction, split by a finer time, or split at random."
        )
    cut = values[1 + best]
    return lambda block: read(block) >= cut


def _depth(source: Source) -> int:
    whole = getattr(source, "whole", None)
    return isinstance(source, Filtered) + _depth(whole) if whole else 0
