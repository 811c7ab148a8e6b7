"""Delimited text."""

import collections
import csv
import functools
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tfctr._utils import _checks
from tfctr.io import _cells, _signatures, _totals
from tfctr.io._file_source import FileSource
from tfctr.io._files import Paths, find_files
from tfctr.io._source import Chain, DataError

_DELIMITERS = ",\t;|"
_HEAD_LINES = 200
_BEFORE, _AFTER = r"^[-+−($€£\s]*", r"(?:[eE][-+]?\d+|[\s\x{a0}]+\pL+)?[-)$€£%\s\x{a0}]*$"
# Three points without a comma may well be an IP address.
_GROUPED_BY_POINTS = rf"{_BEFORE}[1-9]\d{{0,2}}((\.\d{{3}}){{1,2}}|(\.\d{{3}})+,\d+){_AFTER}"
_DECIMAL_COMMA = rf"({_BEFORE}\d*(?:[' \x{{a0}}\x{{202f}}]\d{{3}})*),(\d+{_AFTER})"
ROW_BYTES = 1 << 20  # Arrow's block size, and so the longest row that is sure to be read.


class CSV(Chain):
    """CSV or TSV files, plain or compressed.

    A bare path is read as `CSV(path)`; wrap it only to pass options. Every cell is read as text,
    so `00501` keeps its zeros and `NA` stays a category. A title above the header is skipped,
    and so are blank lines, unless the file has only one column, and a closing row of totals.

    Args:
        path: A path, a glob, a folder, a URI or a list of them.
        delimiter: The character between cells. If not given, whichever of comma, tab, semicolon
            and bar splits the first lines evenly.
        columns: The names of the columns, for files without a header.
        encoding: The text encoding.
        decimal: The decimal mark, `"."` or `","`. With a comma, points mark thousands.
        quote: The character around cells that hold delimiters, or None if there is no quoting.

    Examples:
        >>> _ = pathlib.Path("log.csv").write_text("news;1,5\\nsport;2,25\\n")
        >>> tfctr.io.CSV("log.csv", columns=["site", "price"], decimal=",").column_names
        ['site', 'price']
    """

    def __init__(
        self,
        path: Paths,
        *,
        delimiter: str | None = None,
        columns: Sequence[str] | None = None,
        encoding: str = "utf-8",
        decimal: str = ".",
        quote: str | None = '"',
    ) -> None:
        for name, value in ("delimiter", delimiter), ("quote", quote):
            if value is not None and len(value.encode()) != 1:
                raise _checks.invalid(name, "one ASCII character", value)
        if isinstance(columns, str):
            raise _checks.invalid("columns", "a list of names", columns)
        _checks.choice("decimal", decimal, ".,")
        names = None if columns is None else [str(column) for column in columns]
        options = _Options(delimiter, names, encoding, decimal, quote)
        super().__init__([_CSVFile(file, options) for file in find_files(path)])


class _Options(NamedTuple):
    delimiter: str | None
    columns: list[str] | None
    encoding: str
    decimal: str
    quote: str | None


class _Layout(NamedTuple):
    delimiter: str
    columns: list[str]
    skip_lines: int
    has_rows: bool


class _Row(NamedTuple):
    cells: list[str]
    last_line: int


class _CSVFile(FileSource):
    _options: _Options
    _may_have_blank_rows = True

    @property
    def _format(self) -> str:  # type: ignore[override]
        return "wide" if "\0" in "a".encode(self._options.encoding).decode("latin-1") else "csv"

    def _stored_names(self) -> list[str]:
        return self._layout.columns

    def _missing_column_hint(self) -> str:
        if self._options.columns:
            return ""
        if len(self.stored_names) == 1 and (mark := re.search(r"[^\w.:-]", self.stored_names[0])):
            return f" If {mark[0]!r} parts its cells, give that as `delimiter`, or --delimiter."
        return " If the file has no header, name its columns: tfctr.io.CSV(path, columns=[...])."

    @functools.cached_property
    def _layout(self) -> _Layout:
        with self._file.open() as stream:
            text = io.TextIOWrapper(stream, self._options.encoding, newline="")
            lines = [line.removeprefix("\ufeff") for line in itertools.islice(text, _HEAD_LINES)]
        if not (head := "".join(lines)).strip():
            return _Layout(",", [], skip_lines=0, has_rows=False)
        has_header = self._options.columns is None and self._options.delimiter is None
        is_binary = "\0" in head and _signatures.of_bytes(head.encode())
        if is_binary or (has_header and _signatures.of_text(head)):
            raise ValueError("It is not delimited text.")  # The true cause takes this one's place.
        delimiters = self._options.delimiter or [d for d in _DELIMITERS if d in head] or ","
        splits = {d: self._split(lines, d) for d in delimiters}
        delimiter = max(splits, key=lambda d: _evenness(splits[d]))
        rows = splits[delimiter]

        if (columns := self._options.columns) is None:
            width = _usual_width(rows)
            header = next((row for row in rows if not _is_title(row, width)), rows[0])
            columns = [cell.strip() for cell in header.cells]
        elif [cell.strip().lower() for cell in rows[0].cells] == [c.lower() for c in columns]:
            header = rows[0]
        else:
            return _Layout(delimiter, columns, skip_lines=0, has_rows=True)
        last_line = len(lines) if len(columns) == 1 else rows[-1].last_line
        has_rows = header.last_line < last_line or len(lines) == _HEAD_LINES
        return _Layout(delimiter, columns, header.last_line, has_rows)

    def _split(self, lines: list[str], delimiter: str) -> list[_Row]:
        # Arrow reads cells longer than the csv module allows, and only the header matters here.
        limit = csv.field_size_limit()
        short = (x if x.count(delimiter) > len(x) // 256 else x[:limit] for x in lines)
        reader = csv.reader(short, delimiter=delimiter, quotechar=self._options.quote)
        return [
            _Row(cells, reader.line_num) for cells in reader if cells[1:] or "".join(cells).strip()
        ]

    def _stored_tables(self, positions: list[int]) -> Iterator[pa.Table]:
        first = 0
        for batch in self._batches():
            rows = range(first, first := first + len(batch))
            if _totals.is_suspected(batch) and (totals := self._totals) in rows:
                batch = batch.slice(0, rows.index(totals))
            cells = batch.columns
            for name, column in zip(self._layout.columns, cells, strict=True):
                self._check_quotes(name, column)
            columns = [self._with_decimal_point(cells[i]) for i in positions]
            yield pa.Table.from_arrays(columns, list(map(str, positions)))

    @functools.cached_property
    def _totals(self) -> int:
        """The position of the closing row of totals, or -1."""
        batches = ([*map(self._with_decimal_point, batch.columns)] for batch in self._batches())
        return _totals.find(batches) or -1

    def _batches(self) -> Iterator[pa.RecordBatch]:
        layout = self._layout
        if not layout.has_rows:
            return
        names = [str(i) for i in range(len(layout.columns))]
        read = pyarrow.csv.ReadOptions(
            use_threads=False,  # With threads, Arrow's errors have no row number.
            block_size=ROW_BYTES,
            skip_rows=layout.skip_lines,
            column_names=names,
            encoding=self._options.encoding,
        )
        harmless = rf"\s*|{_totals.WORD}({re.escape(layout.delimiter)}[-\d.,;\s]*)?"  # If short.
        parse = pyarrow.csv.ParseOptions(
            delimiter=layout.delimiter,
            quote_char=self._options.quote or False,
            newlines_in_values=True,
            ignore_empty_lines=len(names) > 1,  # In a file of one column, it is a missing value.
            invalid_row_handler=lambda row: "skip" if re.fullmatch(harmless, row.text) else "error",
        )
        convert = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        with self._file.open() as stream:
            yield from pyarrow.csv.open_csv(stream, read, parse, convert)

    def _check_quotes(self, name: str, column: pa.StringArray) -> None:
        """Refuses a cell that holds whole rows, as one does when a stray quote opens it."""
        data = column.buffers()[2]
        if data is None or b"\n" not in data.to_pybytes():
            return
        cells = column.filter(pc.match_substring(column, "\n"))
        delimiters = pc.count_substring(cells, self._layout.delimiter)
        swallowed = cells.filter(pc.greater_equal(delimiters, len(self._layout.columns) - 1))
        if len(swallowed):
            raise DataError(
                f"{self.name}: in column {name!r}, the quote before {swallowed[0].as_py()!r:.80} "
                "is not closed on its line and swallows the next rows. If quotes are ordinary "
                "characters in this file, read it with tfctr.io.CSV(path, quote=None)."
            )

    def _with_decimal_point(self, column: pa.StringArray) -> pa.StringArray:
        if self._options.decimal == ".":
            return column
        grouped = pc.match_substring_regex(column, _GROUPED_BY_POINTS)
        if grouped.true_count:
            others = column.filter(pc.invert(grouped))
            if _cells.share(others, r"^\s*[+-]?\d*\.\d+\s*$"):
                raise DataError(
                    f"{self.name}: the point in {column.filter(grouped)[0].as_py()!r} may mark "
                    "thousands, as decimal=',' says, but other points in its column cannot. Save "
                    "the file with one decimal mark."
                )
            column = pc.if_else(grouped, pc.replace_substring(column, ".", ""), column)
        return pc.replace_substring_regex(column, _DECIMAL_COMMA, r"\1.\2")

    def _explanation(self, error: Exception) -> str:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            return (
                f"{self.name} is not {self._options.encoding} text ({error}). "
                "Give its encoding, as in tfctr.io.CSV(path, encoding='cp1252')."
            )
        if "straddl" in str(error):
            return f"{self.name} has a row of over {ROW_BYTES:,} bytes, or a quote that never ends."
        return super()._explanation(error)


def _usual_width(rows: list[_Row]) -> int:
    widths = collections.Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width))


def _evenness(rows: list[_Row]) -> tuple[bool, int, int]:
    """Ranks a delimiter by how many rows it splits into the same number of cells."""
    width = _usual_width(rows)
    return width > 1, sum(len(row.cells) == width for row in rows), width


def _is_title(row: _Row, width: int) -> bool:
    """Whether a row has too few cells to be the header. Spreadsheets pad titles with empty ones."""
    return 2 * sum(bool(cell.strip()) for cell in row.cells) <= width
