"""Reads timestamps, in TensorFlow ops, because exports hold them too.

A time is the seconds since the year 0 on the wall clock. Text counts as it is written, whatever
zone follows it. Given a zone, typed instants and Unix times count as that zone's clocks show them.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from tfctr._utils import _checks
from tfctr.io import _cells, _text, _zones
from tfctr.io._source import Block

EMPTY, UNREADABLE = -1, -2
PARTS = {"hour": 24, "weekday": 7, "day": 31, "month": 12}
SERIAL = "serial"  # The format of spreadsheets: days since 30 December 1899.

_DIRECTIVES = {
    "%Y": r"(\d{4})",
    "%y": r"(\d\d)",
    "%m": r"(\d\d?)",
    "%b": r"([a-z]{3})[a-z]*",
    "%d": r"(\d\d?)(?:st|nd|rd|th)?",
}
_CLOCK = (
    r"(?:(\d\d?)(?::?(\d\d)(?::?(\d\d)(?:[.,]\d+)?)?)?\s*(?:([ap])\.?m\.?)?"
    r"\s*(?:z|[a-z]{3,4})?\s*(?:[+-]\d\d(?::?\d\d)?)?)?"
)
_EPOCH = r"^(\d{9,10})(?:\d{3}){0,3}(?:\.\d*)?$"  # In s, ms, µs or ns, from 1973 on.
_PLAIN = r"\d{2,4}\|\w+\|\d{1,2}(\|\d{1,10}){3}\|[ap]?"
_MONTHS = [
    [str(number), f"{number:02}", name]
    for number, name in enumerate(re.findall("...", "janfebmaraprmayjunjulaugsepoctnovdec"), 1)
]

# The calendar repeats every 400 years, to the weekday. This is the first day of each month.
_STARTS = np.arange("2000-01", "2400-02", dtype="M8[M]").astype("M8[D]").astype(np.int64)
_STARTS -= _STARTS[0]
_FIRST_WEEKDAY = 5
_DAY = 86_400
_YEAR_1970 = 719_528 * _DAY


def layout(format: str, separator: str = "[-/., ]+") -> tuple[str, str]:
    """A regular expression for a format's date, and the rewrite to `|year|month|day|the rest`."""
    date = re.match(r"(%[YymbBd])(\W*?)(%[YymbBd])(\W*?)(%[YymbBd])", format.replace("%B", "%b"))
    order = "".join(date.groups()[::2]).lower().replace("b", "m")[1::2] if date else ""
    if not date or sorted(order) != ["d", "m", "y"]:
        raise _checks.invalid("format", "a year, month and day, as in '%d/%m/%Y'", format)
    pattern = "".join(_DIRECTIVES.get(part, part and separator) for part in date.groups())
    if date[2] and date[4]:
        pattern += r"(?:$|[ t_,]+(?:at )?(.*))"
    else:
        pattern = pattern.replace(r"\d?", r"\d") + "[ t_]?(.*)"
    rewrite = "".join(f"|\\{1 + order.index(unit)}" for unit in "ymd")
    return rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{pattern}$", rewrite + r"|\4"


_UNAMBIGUOUS = [*map(layout, ["%Y %m %d", "%d %b %Y", "%b %d %Y"]), layout("%d.%m.%Y", r"\.")]


def parse(text: tf.Tensor, format: str | None, zone: str | None = None) -> tf.Tensor:
    """Maps `[rows]` strings to int64 times, `EMPTY` or `UNREADABLE`."""
    if format == SERIAL:
        return _parse_serial(text, zone)
    text = tf.strings.lower(tf.strings.strip(text))
    empty = tf.reduce_any(tf.equal(text[:, None], _cells.GAPS), axis=1)
    for pattern, rewrite in [
        *([layout(format)] if format else []),
        *_UNAMBIGUOUS,
        (rf"^\|(\d+\|\w+\|\d+)\|{_CLOCK}$", r"\1|0\2|0\3|0\4|\5"),
        (_EPOCH, r"1970|1|1|0|0|\1|"),
    ]:
        text = tf.strings.regex_replace(text, pattern, rewrite)
    text = tf.where(tf.strings.regex_full_match(text, _PLAIN), text, "00|0|0|0|0|0|")
    words = tf.reshape(tf.raw_ops.StringSplitV2(input=text, sep="|").values, [-1, 7])
    numbers = tf.strings.to_number(tf.gather(words, [0, 2, 3, 4, 5], axis=1), tf.int64)
    year, day, hour, minute, second = tf.unstack(numbers, axis=1)

    year += tf.cast(year < 100, tf.int64) * (2000 - 100 * tf.cast(year >= 69, tf.int64))
    months = tf.reduce_any(tf.equal(words[:, 1, None, None], _MONTHS), axis=2)
    month = year % 400 * 12 + tf.argmax(tf.cast(months, tf.int32), axis=1)
    start, end = tf.unstack(tf.gather(_STARTS, month[:, None] + [0, 1]), axis=1)
    valid = tf.reduce_any(months, axis=1) & (day > 0) & (day <= end - start)
    valid &= (hour <= 24) & (minute < 60)

    half = words[:, 6]
    hour = tf.where(half == "", hour, hour % 12 + 12 * tf.cast(half == "p", tf.int64))
    days = year // 400 * _STARTS[-1] + start + day - 1
    if zone is not None and zone != "UTC":
        # The seconds of a Unix time have nine digits or more, and those of a clock two.
        starts, offsets = _zones.offsets(zone)
        period = tf.searchsorted(starts, second, side="right", out_type=tf.int64)
        second += tf.cast(second > 99, tf.int64) * tf.gather(offsets, period)
    seconds = days * _DAY + hour * 3600 + minute * 60 + second
    return tf.where(valid, seconds, tf.cast(tf.where(empty, EMPTY, UNREADABLE), tf.int64))


def _parse_serial(text: tf.Tensor, zone: str | None) -> tf.Tensor:
    is_serial = tf.strings.regex_full_match(text, r"\s*\d{5}(\.\d{0,20})?\s*")
    days = tf.strings.to_number(tf.where(is_serial, tf.strings.strip(text), "0"), tf.float64)
    seconds = tf.cast(tf.round((days - 25_569) * _DAY), tf.int64) + _YEAR_1970
    return tf.where(is_serial, seconds, parse(text, None, zone))


def read_text(block: Block, column: str, zone: str | None = None) -> pa.StringArray:
    """Reads a column as a request carries it. Typed instants are written as in `zone`."""
    cells = block.table[column]
    if zone is None or not _zones.of_type(cells.type):
        return _cells.read_text(block, column)
    unix = _unix_times(cells)
    starts, offsets = _zones.offsets(zone)
    wall = np.nan_to_num(unix) + offsets[np.searchsorted(starts, unix, side="right")]
    return pa.array(wall.astype("M8[s]"), mask=np.isnan(unix)).cast(pa.string()).fill_null("")


def zone_of(block: Block, column: str, format: str | None) -> str | None:
    """The zone of a column of typed instants, UTC for Unix times, and otherwise None."""
    if pa.types.is_temporal(kind := block.table[column].type):
        return _zones.of_type(kind)
    text = pc.utf8_trim_whitespace(_cells.read_text(block, column).unique())
    return "UTC" if format is None and _cells.share(text, _EPOCH) else None


def read_instants(block: Block, column: str, format: str | None) -> np.ndarray:
    """Reads a column as float64 Unix times, with NaN for a gap. A time without a zone is UTC."""
    if pa.types.is_timestamp(block.table[column].type):
        return _unix_times(block.table[column])
    times = read(block, column, format)
    return np.where(times < 0, np.nan, times - _YEAR_1970 - _zones.read_offsets(block, column))


def _unix_times(cells: pa.ChunkedArray) -> np.ndarray:
    return (cells.to_numpy().astype("M8[s]") - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def read(block: Block, column: str, format: str | None, zone: str | None = None) -> np.ndarray:
    """Reads a column as int64 times, with `EMPTY` for a gap."""
    cells = read_text(block, column, zone).dictionary_encode()
    times = parse(_text.to_tensor(cells.dictionary), format, zone).numpy()[cells.indices]
    block.reject(
        column,
        times == UNREADABLE,
        "which is no date, or an ambiguous one. Write it as 2024-05-31, or declare its order, as "
        f"in tfctr.Timestamp({column!r}, format='%d/%m/%Y').",
    )
    return times


def part_of(seconds: tf.Tensor, part: str) -> tf.Tensor:
    """The hour, or the weekday, day or month counted from 0. A week starts on Monday."""
    days = seconds // _DAY % _STARTS[-1]
    if part == "hour":
        return seconds % _DAY // 3600
    if part == "weekday":
        return (days + _FIRST_WEEKDAY) % 7
    month = tf.searchsorted(_STARTS, days, side="right", out_type=tf.int64) - 1
    return month % 12 if part == "month" else days - tf.gather(_STARTS, month)
