"""Tells the blank rows of spreadsheets from data."""

from collections.abc import Iterator, Sequence

from tfctr.io._filtered import Filtered, require
from tfctr.io._row_facts import BLANK
from tfctr.io._source import Block, NoRows, Source


def read_rows(source: Source, columns: Sequence[str], label: str | None) -> Iterator[Block]:
    """Reads columns and a label, without blank rows. Without a label, it reads every row.

    Scoring passes no label, for there a blank row is one whose values are all missing.
    """
    if label is None or not source.has(label):
        yield from source.read(columns)
        return
    try:
        yield from without_blank_rows(source).read([require(source, label), *columns])
    except NoRows:
        next(source.read([label]))
        raise NoRows(f"{source.name} has only blank rows.") from None


def without_blank_rows(source: Source) -> Source:
    """Leaves out the rows of text files that have nothing but delimiters, in any column."""
    return Filtered(source, [BLANK], lambda block: ~block.table[BLANK].to_numpy())
