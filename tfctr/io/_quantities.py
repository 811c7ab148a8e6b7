"""Numbers as people write them: with units and marks of thousands, and lengths of time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfctr.io import _cells

GROUP_MARKS = ",'\u2019 \u00a0\u202f"

_GROUPED = rf"^[-+]?[1-9]\d{{0,2}}([{GROUP_MARKS}]\d{{2,3}})*[{GROUP_MARKS}]\d{{3}}(\.\d*)?$"
_AMOUNT = r"\d+(?:\.\d+)?"
_DURATION = (
    rf"^p?(?:(?P<d>-?{_AMOUNT}) ?d(?:ays?)?)?[t, +]*(?:(?P<h>{_AMOUNT}) ?h(?:(?:ou)?rs?)?)?[, ]*"
    rf"(?:(?P<m>{_AMOUNT}) ?m(?:in(?:ute)?s?)?)?[, ]*(?:(?P<s>{_AMOUNT}) ?s(?:ec(?:ond)?s?)?)?"
    rf"[, ]*(?:(?P<ms>{_AMOUNT}) ?ms)?$"
)
_CLOCKS = {
    r"^(?:12|(\d\d?)):(\d\d):?(\d\d)? ?am$": r"0\1h\2m0\3s",
    r"^(?:12|(\d\d?)):(\d\d):?(\d\d)? ?pm$": r"0.5d0\1h\2m0\3s",
    r"(\d+):(\d\d):(\d\d(\.\d+)?)$": r"\1h\2m\3s",
    r"^(\d+):(\d\d(\.\d+)?)$": r"\1m\2s",
}
_SECONDS = 86_400, 3600, 60, 1, 1e-3


def parse_amounts(text: pa.StringArray, unit: str) -> tuple[np.ndarray, np.ndarray]:
    """As `parse_numbers`, for such as `$1,200.50`, `12 %` and an accountant's `(3.75)`."""
    text = pc.replace_substring(text, unit, "") if unit else text
    text = pc.utf8_trim_whitespace(text)
    text = pc.replace_substring_regex(text, r"^\( *(\d.*?) *\)$|^(\d.*?) *-$|^[-−] *", r"-\1\2")
    ungrouped = pc.replace_substring_regex(text, f"[{GROUP_MARKS}]", "")
    grouped = pc.match_substring_regex(text, _GROUPED)
    return _cells.parse_numbers(pc.if_else(grouped, ungrouped, text))


def parse_durations(text: pa.StringArray) -> tuple[np.ndarray, np.ndarray]:
    """As `parse_numbers`, in seconds, for such as `1 days 02:03:04`, `3:04`, `3m 4s` and `PT4S`."""
    seconds, unreadable = _cells.parse_numbers(text)
    words = pc.utf8_lower(pc.utf8_trim_whitespace(text.filter(unreadable)))
    for pattern, rewrite in _CLOCKS.items():
        words = pc.replace_substring_regex(words, pattern, rewrite)
    parts = pc.extract_regex(words, _DURATION).flatten()
    amounts = np.stack([_cells.parse_numbers(part.fill_null(""))[0] for part in parts], axis=1)
    total = np.where(np.isnan(amounts).all(axis=1), np.nan, np.nan_to_num(amounts) @ _SECONDS)
    seconds = seconds.copy()
    seconds[unreadable] = total
    return seconds, unreadable & np.isnan(seconds)
