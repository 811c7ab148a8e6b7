"""Recognises numbers, however they are written, and the codes that look like them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfctr.features import _integers
from tfctr.features.kinds._categorical import Categorical
from tfctr.features.kinds._feature import Feature
from tfctr.features.kinds._numeric import Numeric
from tfctr.io import DataError, _cells, _quantities

_MAX_STRAY_TEXT = 0.05
_MIN_CODES = 5
_FEW, _MANY = 20, 99
_CODE = r"^([A-Za-z]+[-_.]?\d[\w.-]*|\d+(\.\d+){2,})$"
_CODE_WORDS = "id ids code codes version ver build release sdk zip phone tag tags history"

_MONEY = "[A-Z]{0,2}[$€£¥₹₩]|USD|EUR|GBP|CHF"
_UNIT = rf"{_MONEY}|%|[kKM]|[mµ]?s|sec|min|h|px|[kKMG]?B|[kcm]?[mg]|°[CF]?"
_MARK = f"[.{_quantities.GROUP_MARKS}]"
_FORMATTED = (
    rf"^[-+−(]?(?P<before>{_MONEY}|) ?[-−(]?"
    rf"(?P<digits>(?:\d{{1,3}}(?:(?:,\d\d)*{_MARK}\d{{3}}){{1,4}}|\d+)(?:[.,]\d+)?)"
    rf"(?P<after>[ \x{{a0}}]?(?:{_UNIT})| \pL{{1,10}}|)[-)]?$"
)


def plain(name: str, text: pa.StringArray, y: np.ndarray | None) -> Feature | None:
    """The feature for a sample of a column, if nearly all of it is plain numbers."""
    x, unreadable = _cells.parse_numbers(text)
    readable, words = ~np.isnan(x), text.filter(unreadable)
    if len(words) > _MAX_STRAY_TEXT * readable.sum():
        return None
    # Such as diagnoses, of which a few start with a letter. Other stray text among numbers is
    # reported, with its row, when the column is adapted.
    if _cells.share(words, _CODE) > 0.5 and (len(words) >= _MIN_CODES or _has_few(text, _FEW)):
        return Categorical(name)
    text, x = text.filter(readable), x[readable]
    if not x.size or _cells.share(text, r"^0\d") > 0:
        return Categorical(name)
    if not np.isfinite(x).all() or np.any(x != np.trunc(x)):
        return Categorical(name) if _are_versions(name, text) else Numeric(name)
    if np.median(np.abs(x)) >= 2**53:  # Hashes; no float keeps their digits.
        return Categorical(name)
    integers = np.clip(x, -(2.0**61), 2.0**61).astype(np.int64)
    are_ids = _integers.are_ids(name, integers, None if y is None else y[readable])
    if are_ids is None:
        return Numeric(name, exact=len(np.unique(integers)) > Numeric.buckets)
    return Categorical(name) if are_ids else Numeric(name)


def formatted(origin: str, name: str, text: pa.StringArray) -> Feature | None:
    """The feature for amounts or durations. It is an error if they can be read in two ways."""
    cells = _cells.filled(text.unique())
    words = cells.filter(_cells.parse_numbers(cells)[1])
    if _names_codes(name):
        return None
    if not len(words):
        if _may_be_thousands(cells, r"\.") and _cells.share(cells, r"\.\d\d0$"):
            raise _ambiguous(origin, name, cells.filter(pc.match_substring(cells, ".")))
        return None
    others = words.filter(pc.invert(pc.match_substring_regex(words, _FORMATTED)))
    if len(others) > _MAX_STRAY_TEXT * len(words) or _cells.share(others, r"^\d+([, ]+\d+)+$"):
        return _durations(name, cells)
    if len(cells) <= _FEW:  # A few values such as "$5" or "10%" make fine categories.
        if _cells.share(words, r"[,−(]|-$"):
            raise _ambiguous(origin, name, words)
        return None

    before, digits, after = pc.extract_regex(cells, _FORMATTED).drop_null().flatten()
    units = pc.utf8_trim_whitespace(pc.binary_join_element_wise(before, after, "")).unique()
    if len(units) == 1 and _has_decimal_point(digits, unit := units[0].as_py()):
        return Numeric(name, unit=unit)
    if durations := _durations(name, cells):
        return durations
    if len(cells) > _MANY or _cells.share(digits, _MARK):
        raise _ambiguous(origin, name, words)
    return None


def _durations(name: str, cells: pa.StringArray) -> Feature | None:
    if len(cells) <= _FEW or np.mean(_cells.parse_numbers(cells)[1]) < 1 - _MAX_STRAY_TEXT:
        return None
    unreadable = _quantities.parse_durations(cells[:: 1 + len(cells) // 1000])[1]
    return Numeric(name, duration=True) if unreadable.mean() <= _MAX_STRAY_TEXT else None


def _has_decimal_point(digits: pa.StringArray, unit: str) -> bool:
    """Whether any point is surely a decimal mark, and any comma or space a mark of thousands."""
    if _quantities.parse_amounts(digits, "")[1].any() or _may_be_thousands(digits, r"\."):
        return False
    marks = f"[{_quantities.GROUP_MARKS}]"
    if not _cells.share(digits, marks) or _cells.share(digits, r"\."):
        return True
    if not unit and not _cells.share(digits, rf"^\d\d?{marks}"):  # Lists of three-digit ids.
        return False
    is_bare = _cells.share(digits, r"^\d+$") > 0
    return is_bare or unit in ("$", "£") or _cells.share(digits, r",.*,|[^\d,]") > 0


def _may_be_thousands(cells: pa.StringArray, mark: str) -> bool:
    """Whether they are like 950 and 1.200. Had 1.2 been padded, so would 950 be."""
    alike = _cells.share(cells, rf"^-?(0|[1-9]\d{{0,2}}({mark}\d{{3}})?)$") == 1
    return alike and 0 < _cells.share(cells, mark) < 1 and _cells.share(cells, r"^\d{3}$") > 0


def _ambiguous(origin: str, name: str, words: pa.StringArray) -> DataError:
    return DataError(
        f"{origin}: column {name!r} holds numbers written like {words[0].as_py()!r}. If a comma is "
        "the decimal mark, read it with tfctr.io.CSV(path, decimal=','). Otherwise save plain "
        f"numbers, or pass one of these in `overrides`: tfctr.Numeric({name!r}, unit='') if a "
        "point is, with any one unit, such as '$'; "
        f"tfctr.MultiValued({name!r}, separator=',') for lists; or tfctr.Categorical({name!r})."
    )


def _are_versions(name: str, text: pa.StringArray) -> bool:
    """A program pads all of its decimals with zeros, or none. So 4.10 beside 4.2 is no number."""
    if _names_codes(name):
        return True
    if _integers.name_hint(name) is False or not _has_few(text, _MANY):
        return False
    cells = text.unique()
    shares = [_cells.share(cells, x) for x in (r"^\d+(\.\d\d?)?$", r"\.[1-9]0$", r"\.\d$")]
    return shares[0] == 1 and all(shares)


def _names_codes(name: str) -> bool:
    return bool(set(_cells.words_of(name)[-1:]) & set(_CODE_WORDS.split()))


def _has_few(text: pa.StringArray, count: int) -> bool:
    return len(text.unique()) <= count
