"""Gives each row of a log what its user did before it."""

import dataclasses
import functools
import threading
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfctr._utils import _checks
from tfctr.data._split import TimeColumn, time_reader
from tfctr.data._timeline import Rows, Timeline
from tfctr.data._words import plain_words
from tfctr.io import _cells, _text
from tfctr.io._filtered import require
from tfctr.io._open import SourceLike, open_repeatable
from tfctr.io._row_facts import BLANK
from tfctr.io._source import Block, Chain, Source, Stamp, folded, joined

ITEMS_OF = b"tfctr.items_of"  # In the metadata of a history's column: the column of its items.

_MAX_LENGTH = 4096
_ITEMS_AT_ONCE = 1 << 21
_FRACTION = r"(?:^\s*(?P<unix>\d{9,10})|:\d\d)(?P<digits>(?:\d{3})*)(?:[.,](?P<rest>\d+))?\D*$"


def with_history(
    source: SourceLike,
    *,
    user: str,
    item: str,
    time: str | TimeColumn,
    where: str | None = None,
    max_length: int = 50,
    name: str = "history",
    parallel: Sequence[str] = (),
) -> Source:
    """Adds a column that lists the items of the user's strictly earlier rows, oldest first.

    The log may be in any order and in many files, and keeps its order. Rows of equal time do not
    see each other, and later rows list them in the order of their items' text. A row without a user
    or a time has an empty history, and is in none. The log is sorted on disk, in `TMPDIR`.

    Args:
        source: The whole log. Split it afterwards, so that held-out rows have their past.
        user: The column that says whose row it is.
        item: The column whose values are listed.
        time: A column of timestamps or numbers, or a `tfctr.Timestamp`.
        where: A column, such as the click. Only rows in which it is true, or above 0, are listed.
        max_length: How many of the newest items are kept.
        name: The new column.
        parallel: Further columns to list for the same rows, each as `{name}_{column}`.

    Examples:
        >>> log = {"user": [1, 1, 1], "item": ["c", "a", "b"], "at": [3, 1, 2], "click": [0, 1, 1]}
        >>> log = tfctr.with_history(log, user="user", item="item", time="at", where="click")
        >>> next(log.read(["history"])).table["history"].to_pylist()
        [['a', 'b'], [], ['a']]
    """
    max_length = _checks.integer("max_length", max_length, maximum=_MAX_LENGTH)
    whole = open_repeatable(source, where)
    others = [parallel] if isinstance(parallel, str) else parallel
    listed = {name: item} | {f"{name}_{column}": column for column in others}
    if not name or any(map(whole.has, listed)):
        raise _checks.invalid("name", f"that of a column which {whole.name} lacks", name)
    spelt = {new: whole.column_names[whole.position(old)] for new, old in listed.items()}
    clock = time if isinstance(time, str) else time.name
    needed = [require(whole, column) for column in (user, item, clock, where) if column is not None]
    read = functools.partial(_rows, user, clock, time_reader(whole, time), where, [*spelt.values()])
    log = _Log(whole, [*dict.fromkeys([*needed, *spelt.values()])], read)
    log.timeline()
    parts = enumerate(whole.parts)
    return Chain(
        [_WithHistory(part, i, log, spelt, max_length) for i, part in parts if part.column_names]
    )


def _rows(
    user: str,
    clock: str,
    read_times: Callable[[Block], np.ndarray],
    where: str | None,
    listed: list[str],
    block: Block,
) -> Rows:
    users, items = (_cells.read_text(block, column) for column in (user, listed[0]))
    times, fractions = _exact(read_times(block), _cells.read_text(block, clock))
    known = _is_filled(users) & ~np.isnan(times)
    counts = known & _is_filled(items)
    if where is not None:
        cells = _cells.read_text(block, where).dictionary_encode()
        numbers, words = _cells.parse_numbers(plain_words(cells.dictionary))
        block.reject(where, words[cells.indices], "but `where` takes numbers, or true and false.")
        counts &= numbers[cells.indices] > 0
    tokens = _text.tokens(_text.to_tensor(users)).numpy()
    columns = [items, *(_cells.read_text(block, column) for column in listed[1:])]
    return Rows(tokens, times, fractions, known, counts, columns)


def _exact(times: np.ndarray, text: pa.StringArray) -> tuple[np.ndarray, np.ndarray]:
    """Timestamps are read to the second, and float64 rounds nanoseconds. This adds the rest."""
    text = pc.replace_substring_regex(text, r"(:\d\d\S*?)\s*[+-]\d\d(:?\d\d)?\s*$", r"\1")
    unix, digits, rest = (x.fill_null("") for x in pc.extract_regex(text, _FRACTION).flatten())
    fractions = pc.binary_join_element_wise("0.", digits, rest, "0", "").cast(pa.float64())
    seconds = _cells.parse_numbers(unix)[0]
    return np.where((times > 2**53) & (seconds > 0), seconds * 1e9, times), fractions.to_numpy()


def _is_filled(text: pa.StringArray) -> np.ndarray:
    return np.asarray(pc.not_equal(pc.utf8_trim_whitespace(text), ""))


class _Log:
    """A log's timeline, which is made again when one of its files has changed."""

    def __init__(self, whole: Source, columns: list[str], read: Callable[[Block], Rows]) -> None:
        self._whole, self._columns, self._read = whole, columns, read
        self._lock = threading.Lock()
        self._stamps: list[Stamp | None] | None = None

    def timeline(self) -> Timeline:
        with self._lock:
            parts = self._whole.parts
            if (stamps := [part.stamp() for part in parts]) != self._stamps:
                blocks = (Chain([part], self._whole)._blocks(self._columns) for part in parts)
                self._timeline = Timeline(map(self._read, joined(own)) for own in blocks)
                self._stamps = stamps
            return self._timeline


@dataclasses.dataclass(eq=False, repr=False)
class _WithHistory(Source):
    """One file or table of a log, with its histories. `listed` maps those to their columns."""

    whole: Source
    number: int
    log: _Log
    listed: dict[str, str]
    max_length: int

    @property
    def name(self) -> str:
        return self.whole.name

    @property
    def column_names(self) -> list[str]:
        return [*self.whole.column_names, *self.listed]

    @property
    def stored_names(self) -> list[str]:
        return self.whole.stored_names

    def with_label(self, label: str) -> Source:
        whole = self.whole.with_label(label)
        return self if whole is self.whole else dataclasses.replace(self, whole=whole)

    def stamp(self) -> Stamp | None:
        return self.whole.stamp()

    def _blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        made = {folded(new): (i, old) for i, (new, old) in enumerate(self.listed.items())}
        if not (wanted := {name: made[folded(name)] for name in columns if folded(name) in made}):
            yield from self.whole._blocks(columns)
            return
        timeline = self.log.timeline()
        left, size = timeline.parts[self.number], _ITEMS_AT_ONCE // self.max_length
        for block in self.whole._blocks(
            [name for name in columns if name not in wanted] or [BLANK]
        ):
            rows, left = left[: len(block)], left[len(block) :]  # Without any that came since.
            for start in range(0, len(rows), size):
                own = rows[start : start + size]
                piece = slice(start, start + len(own))
                table = block.table[piece]
                for name, (i, old) in wanted.items():
                    lists = timeline.histories(own, i, self.max_length)
                    field = pa.field(name, lists.type, metadata={ITEMS_OF: old})
                    table = table.append_column(field, lists)
                yield Block(table.select(columns), block.origins[piece], block.rows[piece])
