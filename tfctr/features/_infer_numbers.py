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

_MONEY = r"[A-Z]{0,2}\p{Sc}|[A-Z]{3} "
_UNIT = r"^(|\PL.*|.*\PL|[kKM]|[mµ]?s|sec|min|h|px|[kKMG]?B|[kcm]?[mg])$"  # But not the A of 12A.
_MARK = f"[.{_quantities.GROUP_MARKS}]"
_FORMATTED = (
    rf"^[-+−(]?(?P<before>{_MONEY}|[<>~]|) ?[-−(]?"
    rf"(?P<digits>(?:\d{{1,3}}(?:(?:,\d\d)*{_MARK}\d{{3}}){{1,4}}|\d+)(?:[.,]\d+)?|\.\d+)"
    r"(?P<after>[ \x{a0}]?[\pL\p{Sc}%°²/]{1,10}|)[-)]?$"
)
_INTEGERS, _THREE_DIGITS = r"^\d+([, ]+\d+)+$", r"^[1-9]\d\d([, ][1-9]\d\d)+$"


def plain(name: str, text: pa.StringArray, y: np.ndarray | None) -> Feature | None:
    """The feature for a sample of a column, if nearly all of it is plain numbers."""
    if _mostly_words(text):
        return None
    x, unreadable = _cells.parse_numbers(text)
    readable, words = ~np.isnan(x), text.filter(unreadable)
    if len(words) > _MAX_STRAY_TEXT * readable.sum():
        return None
    # Such as diagnoses, of which a few start with a letter. Other stray text among numbers is
    # reported, with its row, when the column is adapted.
    are_codes = _cells.share(words, _CODE) > 0.5
    if are_codes and (len(words) >= _MIN_CODES or len(text.unique()) <= _FEW):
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
    if _names_codes(name):
        return None
    cells = _cells.filled(text.unique())
    if _cells.share(_cells.spread_sample(cells), _FORMATTED) < 0.5 and _mostly_words(cells):
        return _durations(name, cells)
    words = cells.filter(_cells.parse_numbers(cells)[1])
    if not len(words):
        if _may_be_thousands(cells) and _cells.share(cells, r"\.\d\d0$"):
            raise _ambiguous(origin, name, cells.filter(pc.match_substring(cells, ".")))
        return None
    others = words.filter(pc.invert(pc.match_substring_regex(words, _FORMATTED)))
    if len(others) > _MAX_STRAY_TEXT * len(words):
        return _durations(name, cells)
    if _cells.share(others, _INTEGERS) or (
        len(words) > 50 and _cells.share(words, _THREE_DIGITS) == 1
    ):
        return None  # Lists of ids. A tenth of all groups of thousands would start with 0.
    if len(cells) <= _FEW:  # A few values such as "$5" or "10%" make fine categories.
        if _cells.share(words, r"[,−(]|-$"):
            raise _ambiguous(origin, name, words)
        return None
    return _amounts(origin, name, cells, words)


def _amounts(
    origin: str, name: str, cells: pa.StringArray, words: pa.StringArray
) -> Feature | None:
    before, digits, after = pc.extract_regex(cells, _FORMATTED).drop_null().flatten()
    units = pc.binary_join_element_wise(before, after, "").unique()
    has_marks = _cells.share(digits, _MARK) > 0
    if len(units) > _FEW or (not has_marks and _cells.share(units, _UNIT) < 1):  # As in 1234 AB.
        return _durations(name, cells)
    unit, *others = {unit.strip() for unit in units.to_pylist()}
    if not others and _has_decimal_point(digits, unit):
        return Numeric(name, unit=unit)
    if not (durations := _durations(name, cells)) and (has_marks or len(cells) > _MANY):
        raise _ambiguous(origin, name, words)
    return durations


def _durations(name: str, cells: pa.StringArray) -> Feature | None:
    cells = _cells.spread_sample(cells, 1000)
    if len(cells) <= _FEW or np.mean(_cells.parse_numbers(cells)[1]) < 1 - _MAX_STRAY_TEXT:
        return None
    unreadable = _quantities.parse_durations(cells)[1]
    return Numeric(name, duration=True) if unreadable.mean() <= _MAX_STRAY_TEXT else None


def _has_decimal_point(digits: pa.StringArray, unit: str) -> bool:
    """Whether any point is surely a decimal mark, and any comma or space a mark of thousands."""
    if _quantities.parse_amounts(digits, "")[1].any() or _may_be_thousands(digits):
        return False
    marks = f"[{_quantities.GROUP_MARKS}]"
    if not _cells.share(digits, marks) or _cells.share(digits, r"\."):
        return True
    is_bare = _cells.share(digits, r"^\d+$") > 0
    return is_bare or unit in ("$", "£") or _cells.share(digits, r",.*,|[^\d,]") > 0


def _may_be_thousands(cells: pa.StringArray) -> bool:
    """Whether they are like 950 and 1.200. Had 1.2 been padded, so would 950 be."""
    alike = _cells.share(cells, r"^-?(0|[1-9]\d{0,2}(\.\d{3})?)$") == 1
    return alike and all(_cells.share(cells, x) for x in (r"\.", r"^\d{3}$"))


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
    cells = text.unique()
    if _integers.name_hint(name) is False or _cells.share(cells, r"^\d+(\.\d{1,3})?$") < 1:
        return False
    if _names_codes(name):
        return _cells.share(cells, "^[1-9]") > 0.5  # Not a click rate by `user_id`.
    is_uneven = all(_cells.share(cells, x) for x in (r"\.[1-9]0$", r"\.\d$"))
    return is_uneven and len(cells) <= _MANY


def _mostly_words(text: pa.StringArray) -> bool:
    unreadable = _cells.parse_numbers(_cells.spread_sample(text))[1]
    return bool(unreadable.sum() > len(unreadable) / 2)


def _names_codes(name: str) -> bool:
    return bool(set(_cells.words_of(name)[-1:]) & set(_CODE_WORDS.split()))
