"""How far the clocks of a time zone are ahead of UTC, in seconds."""

import bisect
import datetime
import functools
import itertools
import zoneinfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfctr._utils import _checks
from tfctr.io import _cells
from tfctr.io._source import Block

_WEEK = 7 * 86_400
_UNIX_TIMES = range(-2_208_988_800, 10**10, _WEEK)  # From 1900 until they have eleven digits.
_SUFFIX = (
    r"(?:[t_\s]\d\d?|:\d\d|^\d{10})[\d:.,]*\s*(?:[ap]\.?m\.?)?\s*(?P<name>[a-z]{3,4}|z|)\s*"
    r"(?P<hours>[+-]\d\d|):?(?P<minutes>\d\d|)$"
)
_HOURS = {
    **dict.fromkeys(["", "z", "utc", "gmt"], 0),
    **{"pst": -8, "pdt": -7, "mst": -7, "mdt": -6, "cst": -6, "cdt": -5, "est": -5, "edt": -4},
    **{"wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9},
}


def find(zone: str) -> datetime.tzinfo:
    """Looks up a name such as `Asia/Tokyo`, or an offset such as `+09:00`."""
    try:
        if zone == "UTC":
            return datetime.UTC
        if zone.startswith(("+", "-")):
            return datetime.datetime.strptime(zone, "%z").tzinfo or datetime.UTC
        return zoneinfo.ZoneInfo(zone)
    except (AttributeError, KeyError, ValueError, OSError):
        raise _checks.invalid("zone", "like 'UTC', 'Asia/Tokyo' or '+09:00'", zone) from None


def of_type(kind: pa.DataType) -> str | None:
    return kind.tz if pa.types.is_timestamp(kind) else None


@functools.cache
def offsets(zone: str) -> tuple[np.ndarray, np.ndarray]:
    """The Unix times at which a zone's offset changes, and the offsets around them.

    Arrow's own conversion knows no daylight saving after 2037.
    """
    clock = find(zone)

    def offset(time: int) -> int:
        wall = datetime.datetime.fromtimestamp(time, clock).replace(tzinfo=datetime.UTC)
        return int(wall.timestamp()) - time

    weekly = list(map(offset, _UNIX_TIMES))
    starts, values = [_UNIX_TIMES[0]], weekly[:1] * 2
    for start, (old, new) in zip(_UNIX_TIMES, itertools.pairwise(weekly), strict=False):
        if new != old:
            week = range(start, start + _WEEK)
            starts.append(start + bisect.bisect_left(week, 1, key=lambda t: offset(t) != old))
            values.append(new)
    return np.array(starts, np.int64), np.array(values, np.int64)


def read_offsets(block: Block, column: str) -> np.ndarray:
    """The offset that is written after each time, or else 0."""
    text = pc.utf8_lower(pc.utf8_trim_whitespace(_cells.read_text(block, column)))
    parts = [part.fill_null("") for part in pc.extract_regex(text, _SUFFIX).flatten()]
    zones = pc.binary_join_element_wise(*parts, "|").dictionary_encode()
    seconds = np.array([_seconds(*zone.split("|")) for zone in zones.dictionary.to_pylist()])
    if len(set(zones.dictionary.to_pylist()) - {"||"}) > 1:
        advice = "whose zone cannot be compared with the others. Write offsets, such as +09:00."
        block.reject(column, np.isnan(seconds)[zones.indices], advice)
    return np.nan_to_num(seconds)[zones.indices]


def _seconds(name: str, hours: str, minutes: str) -> float:
    if hours:
        return 3600 * int(hours) + 60 * int(hours[0] + (minutes or "0"))
    return 3600 * _HOURS.get(name, np.nan)
