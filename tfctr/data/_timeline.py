"""Every user's events in time order, kept on disk, and how many come before each row of the log."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

_SORT_LIMITS = {"memory_limit": "384MB", "threads": "2"}  # Each thread needs memory of its own.
_EVENT = 2**62  # In place of a row's number, so that a row sorts before the events of its time.


class Rows(NamedTuple):
    """Some rows of a log.

    Attributes:
        users: A number that is not negative, for each row's user.
        times: Their times.
        fractions: What orders the rows whose `times` are equal.
        known: Marks those with a user and a time.
        events: Marks those of them that later rows list.
        columns: What is listed.
    """

    users: np.ndarray
    times: np.ndarray
    fractions: np.ndarray
    known: np.ndarray
    events: np.ndarray
    columns: list[pa.StringArray]


class Timeline:
    """Sorts a log, given as the blocks of each of its files, in bounded memory.

    With the events ordered by user and time, a row's past is one run of them. Only the two ends of
    that run are kept, so the size does not depend on the length of the histories.

    Attributes:
        parts: The numbers of each file's rows.
    """

    def __init__(self, parts: Iterable[Iterable[Rows]]) -> None:
        self.parts: list[range] = []
        self._columns: list[_Strings] = []
        with tempfile.TemporaryDirectory(prefix="tfctr-") as folder:
            self._scan(_sorted(self._records(parts), folder))

    def histories(self, rows: range, column: int, max_length: int) -> pa.ListArray:
        starts, stops = self._runs[rows.start : rows.stop].T
        lengths = np.minimum(stops - starts, max_length)
        ends = lengths.cumsum()
        items = self._items[column].take(np.arange(ends[-1]) + (stops - ends).repeat(lengths))
        return pa.ListArray.from_arrays(np.append(0, ends).astype(np.int32), items.cast("string"))

    def _records(self, parts: Iterable[Iterable[Rows]]) -> Iterator[pa.Table]:
        """A record for each row that may have a past, and another for each event."""
        count = 0
        for blocks in parts:
            first = count
            for rows in blocks:
                numbers = np.arange(count, count := count + len(rows.users))
                keys = {"owner": rows.users, "moment": rows.times, "fraction": rows.fractions}
                items = {f"item{i}": x for i, x in enumerate(rows.columns)}
                blank = dict.fromkeys(items, pa.repeat("", len(numbers)))
                self._columns = self._columns or [_Strings() for _ in items]
                yield pa.table({**keys, "number": numbers, **blank}).filter(rows.known)
                yield pa.table({**keys, "number": 0 * numbers + _EVENT, **items}).filter(
                    rows.events
                )
            self.parts.append(range(first, count))
        self._runs = _mapped(tempfile.TemporaryFile(), np.int64, 2 * count).reshape(-1, 2)  # noqa: SIM115

    def _scan(self, batches: Iterable[pa.RecordBatch]) -> None:
        user, start, count = -1, 0, 0
        for batch in batches:
            users, numbers = batch["owner"].to_numpy(), batch["number"].to_numpy()
            is_event = numbers == _EVENT
            before = count + is_event.cumsum() - is_event
            starts = np.maximum.accumulate(np.where(np.diff(users, prepend=user), before, start))
            self._runs[numbers[~is_event]] = np.stack([starts, before], axis=1)[~is_event]
            for i, column in enumerate(self._columns):
                column.append(batch[f"item{i}"].filter(is_event))
            user, start, count = users[-1], starts[-1], count + is_event.sum()
        self._items = [column.array() for column in self._columns]


def _sorted(tables: Iterator[pa.Table], folder: str) -> Iterator[pa.RecordBatch]:
    """Sorts by all columns, from the first. DuckDB spills to the folder what it cannot hold."""
    import duckdb

    given, result = (os.path.join(folder, name) for name in ("given.parquet", "sorted.parquet"))
    if (first := next(tables, None)) is None:
        return
    with pq.ParquetWriter(given, first.schema, use_dictionary=False) as writer:
        writer.write(first)
        for table in tables:
            writer.write(table)
    with duckdb.connect(config={"temp_directory": folder, **_SORT_LIMITS}) as engine:
        engine.read_parquet(given).order(", ".join(first.column_names)).write_parquet(result)
    with pq.ParquetFile(result, pre_buffer=False) as file:
        yield from file.iter_batches()


class _Strings:
    """Strings that are appended to nameless files, and then read as one array."""

    def __init__(self) -> None:
        self._offsets, self._text = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
        self._offsets.write(bytes(8))

    def append(self, strings: pa.StringArray) -> None:
        _, offsets, text = strings.buffers()
        ends = np.frombuffer(offsets, np.int32, len(strings) + 1)
        self._offsets.write((ends[1:].astype(np.int64) + self._text.tell()).data)
        self._text.write(text[: ends[-1]])

    def array(self) -> pa.LargeStringArray:
        offsets = _mapped(self._offsets, np.int64, self._offsets.tell() // 8)
        buffers = map(pa.py_buffer, (offsets, _mapped(self._text, np.uint8, self._text.tell())))
        return pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers)


def _mapped(file: IO[bytes], dtype: type, size: int) -> np.ndarray:
    """Closes a file, which lives on as an array, with zeros past what was written."""
    with file:
        return np.memmap(file, dtype, "r+", shape=size + 1)[:size]
