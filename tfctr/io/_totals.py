"""Finds the row of totals that closes a sheet."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfctr.io import _cells, _quantities

_WORDS = "(grand )?total[es]?|sum|summe|gesamt(ergebnis)?|totaal|合计|总计|合計|総計|итого"
WORD = rf"\s*(?i:{_WORDS})[\s:]*"
_FIRST_COLUMNS, _LAST_ROWS = 3, 64


def is_suspected(batch: pa.RecordBatch) -> bool:
    """Whether the word stands near the end of these rows, which is cheap to see."""
    ends = pa.concat_arrays([column[-_LAST_ROWS:] for column in batch.columns[:_FIRST_COLUMNS]])
    return _cells.share(ends, f"^{WORD}$") > 0


def find(batches: Iterable[list[pa.StringArray]]) -> int | None:
    """The position of a file's last filled row, if that is its totals.

    It is if it starts with a word that no other row does, and has no other text. It must also hold
    a column's sum, or a gap where no other row has one: a brand may be called Total too.
    """
    count, words, place, last = 0, 0, None, pa.array([], pa.string())
    sums, gaps = np.zeros(1), np.zeros(1)
    for batch in batches:
        columns = [pc.utf8_trim_whitespace(column) for column in batch]
        empty = np.stack([np.asarray(pc.equal(column, "")) for column in columns])
        filled = np.flatnonzero(~empty.all(axis=0))
        sums = sums + [np.nansum(_amounts(column)) for column in columns]
        gaps = gaps + empty[:, filled].sum(axis=1)
        words += sum(_is_word(column).sum() for column in columns[:_FIRST_COLUMNS])
        if filled.size:
            place = count + int(filled[-1])
            last = pa.array([column[int(filled[-1])].as_py() for column in columns])
        count += empty.shape[1]
    amounts, blank, word = _amounts(last), np.asarray(pc.equal(last, "")), _is_word(last)
    if words != 1 or not word.any() or np.isnan(amounts[~blank & ~word]).any():
        return None
    summed = np.isclose(2 * amounts, sums, rtol=1e-3) & (amounts != 0)
    return place if place and (summed | (blank & (gaps == 1))).any() else None


def _is_word(cells: pa.StringArray) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, f"^{WORD}$"))


def _amounts(cells: pa.StringArray) -> np.ndarray:
    bare = pc.replace_substring_regex(cells, r"[$€£¥%]|^[A-Z]{3} | \pL+$", "")
    amounts = _quantities.parse_amounts(bare, "")[0]
    return np.where(np.abs(amounts) < 1e100, amounts, np.nan)
