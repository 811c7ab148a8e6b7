"""Recognises a column of timestamps, and the way in which it writes them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfctr.io import DataError, _cells, _text, _times

_TIME_NAME = r"(time|stamp|\b(ts|date|dt|day|hour|at|on|when|created|updated|epoch))( utc| local)?$"
_WEEKLY = r"(\b(dow|wday|day|week ?day|week ?end|work(ing)? ?day|holiday)|day ?of ?(the )?week)$"
_CALENDAR = rf"{_WEEKLY}|\b(hour|week|month|quarter|season|year)$"
_SERIAL = r"^(3[3-9]|4\d|5[0-4])\d{3}(\.\d*)?$"  # From 1990 to 2050.
_DATE_LIKE = r"(?i)\w[-/., ]+\w+[-/., ]+\d{4}\b|^\d{4}[-/.]\d|^\d\d?[-/.]\w+[-/.]\d\d\b"
_MIN_SHARE = 0.95
_CELLS = 20_000


class Dates(NamedTuple):
    """How a column writes its dates, and the parts of them that vary."""

    format: str | None
    parts: tuple[str, ...]


def recognise(origin: str, name: str, text: pa.StringArray) -> Dates | None:
    """Describes a sample of a column, if nearly every cell of it is a timestamp."""
    text = _cells.filled(_cells.spread_sample(text, _CELLS))
    named = re.search(_TIME_NAME, " ".join(_cells.words_of(name))) is not None
    rivals: list[Sequence[str | None]]  # Groups of formats, of which the first that fits is taken.
    if _cells.share(text, _DATE_LIKE) > _MIN_SHARE:
        short = ["%d/%m/%y", "%m/%d/%y"] if named or _cells.share(text, "/") else []
        rivals = [[None], ["%d/%m/%Y", "%m/%d/%Y"], short]
    elif named and _cells.share(text, r"^\d{8,19}(\.\d*)?$") > _MIN_SHARE:
        with_century = _cells.share(text, r"^(19|20)\d\d[01]") == 1
        rivals = [["%Y%m%d"] * with_century, [None], ["%y%m%d"]]
    elif named and _cells.share(text, _SERIAL) == 1:
        rivals = [[_times.SERIAL]]
    else:
        return None

    cells = _text.to_tensor(text)
    for formats in filter(None, rivals):
        times = [_times.parse(cells, format).numpy() for format in formats]
        shares = [np.mean(x >= 0) for x in times]
        if max(shares) <= _MIN_SHARE:
            continue
        if shares.count(max(shares)) > 1 and not np.array_equal(*times):
            raise DataError(
                f"{origin}: in column {name!r}, {text[0].as_py()!r} may start with the day or the "
                f"month. Pass overrides=[tfctr.Timestamp({name!r}, format={formats[0]!r})], or "
                f"{formats[1]!r}."
            )
        best = int(np.argmax(shares))
        return Dates(formats[best], _varying(times[best][times[best] >= 0]))
    return None


def names_calendar(name: str) -> bool:
    """Whether a name is that of a part of the date or time, of which a short log shows little."""
    return re.search(_CALENDAR, " ".join(_cells.words_of(name))) is not None


def names_weekly(name: str) -> bool:
    """Whether it is that of the weekday, or of the like."""
    return re.search(_WEEKLY, " ".join(_cells.words_of(name))) is not None


def _varying(times: np.ndarray) -> tuple[str, ...]:
    """Later days bring the other weekdays. A month says little until the log has had all twelve."""
    needed = {"hour": 2, "weekday": 1, "month": 12}
    return tuple(p for p, n in needed.items() if len(np.unique(_times.part_of(times, p))) >= n)
