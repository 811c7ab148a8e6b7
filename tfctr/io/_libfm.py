"""The text formats of libFM, libSVM and libffm."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tfctr.io import _cells
from tfctr.io._csv import ROW_BYTES
from tfctr.io._file_source import FileSource
from tfctr.io._files import Paths, find_files
from tfctr.io._source import MAX_COLUMNS, Block, Chain, DataError

_CELLS = 1 << 22


class LibFM(Chain):
    """Lines of `label index:value index:value ...`, as libFM and libSVM read them.

    A bare path that ends in `.libfm`, `.libsvm` or `.svm` is read as `LibFM(path)`. The columns are
    `label` and `features`, which holds a line's entries and becomes one weighted `MultiValued`
    field. That is exact for `Linear`, `Poly2` and `FM`.

    Often every line has one entry of value 1 for each field, in a fixed order. Give `fields` then,
    so that the deep models and HCNet can tell them apart.

    Args:
        path: A path, a glob, a folder, a URI or a list of them.
        fields: A name for each entry of a line. Its index becomes that column's category.
        label: The name of the label's column.
    """

    def __init__(
        self, path: Paths, *, fields: Sequence[str] | None = None, label: str = "label"
    ) -> None:
        options = label, None if fields is None else list(fields)
        super().__init__([_LibFMFile(file, options) for file in find_files(path)])


class LibFFM(Chain):
    """Lines of `label field:index:value ...`, as libffm and xLearn read them.

    A bare path that ends in `.ffm` or `.libffm` is read as `LibFFM(path)`. Each field is a column,
    such as `field_0`, which holds its entries and becomes a weighted `MultiValued`.

    Args:
        path: A path, a glob, a folder, a URI or a list of them.
        fields: The names of the fields 0, 1 and so on. If not given, one pass finds those in use.
        label: The name of the label's column.
    """

    def __init__(
        self, path: Paths, *, fields: Sequence[str] | None = None, label: str = "label"
    ) -> None:
        options = label, None if fields is None else list(fields)
        super().__init__([_LibFFMFile(file, options) for file in find_files(path)])


class _Entries(NamedTuple):
    """Some lines, their labels, how many entries each has, and the parts of all those entries."""

    lines: Block
    labels: pa.StringArray
    lengths: np.ndarray
    parts: list[pa.StringArray]

    def reject(self, bad: np.ndarray, problem: str) -> None:
        _reject(self.lines, bad, problem)


class _SparseFile(FileSource):
    _entry: str

    def _entries(self, at_once: int = ROW_BYTES) -> Iterator[_Entries]:
        width = self._entry.count(":") + 1
        line = rf"^[^\s:]+(\s+([^\s:]+:){{{width - 1}}}{_cells.NUMBER})*$"
        for lines in self._lines(at_once):
            text = lines.table["line"].combine_chunks()
            if (bad := ~np.asarray(pc.match_substring_regex(text, line))).any():
                if cause := self._true_cause():
                    raise DataError(cause)
                _reject(lines, bad, f"is not `label {self._entry} ...`")
            words = pc.ascii_split_whitespace(text)
            entries = pc.list_slice(words, 1)
            parts = pc.split_pattern(entries.flatten(), ":").flatten()
            lengths = np.asarray(pc.list_value_length(entries))
            labels = pc.list_element(words, 0)
            yield _Entries(lines, labels, lengths, [parts[i::width] for i in range(width)])

    def _lines(self, at_once: int) -> Iterator[Block]:
        read = pyarrow.csv.ReadOptions(block_size=ROW_BYTES, column_names=["line"])
        parse = pyarrow.csv.ParseOptions(
            delimiter="\x1f", quote_char=False, ignore_empty_lines=False
        )
        convert = pyarrow.csv.ConvertOptions(column_types={"line": pa.string()})
        first = 1
        with self._file.open() as stream:
            for batch in pyarrow.csv.open_csv(stream, read, parse, convert):
                for start in range(0, len(batch), at_once):
                    text = batch["line"][start : start + at_once]
                    text = pc.replace_substring_regex(text, r"#.*|\sqid:\d+|\v", "")
                    text = pc.utf8_trim_whitespace(text)
                    lines = Block.of(pa.table({"line": text}), self.name, first)
                    first += len(text)
                    if len(lines := lines.filter(np.asarray(pc.not_equal(text, "")))):
                        yield lines

    def _explanation(self, error: Exception) -> str:
        if "straddl" in str(error):
            return f"{self.name} has a line of over {ROW_BYTES:,} bytes."
        return super()._explanation(error)


class _LibFMFile(_SparseFile):
    _format, _entry = "libfm", "index:value"

    def _stored_names(self) -> list[str]:
        label, fields = self._options
        return [label, *(fields or ["features"])]

    def _stored_tables(self, positions: list[int]) -> Iterator[pa.Table]:
        for entries in self._entries():
            yield pa.table([entries.labels, *self._columns(entries)], self.stored_names).select(
                positions
            )

    def _columns(self, entries: _Entries) -> list[pa.Array]:
        indices, values = entries.parts
        if not (count := len(self._options[1] or ())):
            return [_maps(entries.lengths, indices, values)]
        entries.reject(entries.lengths != count, f"has not {count} entries")
        others = _cells.parse_numbers(values)[0].reshape(-1, count) != 1
        entries.reject(others.any(axis=1), "has a value other than 1, which `fields` would lose")
        return [indices[i::count].dictionary_encode() for i in range(count)]


class _LibFFMFile(_SparseFile):
    _format, _entry = "libffm", "field:index:value"

    @functools.cached_property
    def _fields(self) -> dict[str, str]:
        """The column of each field, by how the file writes it."""
        if (names := self._options[1]) is not None:
            return {str(i): name for i, name in enumerate(names)}
        found: set[str] = set()
        for entries in self._entries():
            found.update(entries.parts[0].unique().to_pylist())
            if len(found) > MAX_COLUMNS:
                raise DataError(f"{self.name} has over {MAX_COLUMNS:,} fields.")
        return {field: f"field_{field}" for field in sorted(found, key=lambda x: (len(x), x))}

    def _stored_names(self) -> list[str]:
        return [self._options[0], *self._fields.values()]

    def _missing_column_hint(self) -> str:
        return " If no line has a field, name them all: tfctr.io.LibFFM(path, fields=[...])."

    def _stored_tables(self, positions: list[int]) -> Iterator[pa.Table]:
        known = pa.array(list(self._fields), pa.string())
        for entries in self._entries(at_once=_CELLS // len(positions)):
            fields, indices, values = entries.parts
            count = len(entries.lines)
            rows = np.repeat(np.arange(count), entries.lengths)
            places = 1 + np.asarray(pc.index_in(fields, known).fill_null(-1))
            unknown = np.bincount(rows[places == 0], minlength=count) > 0
            entries.reject(unknown, f"has a field beyond the {len(known)} that are named")
            order = np.argsort(places, kind="stable")
            groups = np.split(order, np.bincount(places, minlength=len(known) + 1).cumsum())
            columns = [
                _maps(np.bincount(rows[own], minlength=count), indices.take(own), values.take(own))
                for own in (groups[i] for i in positions if i)
            ]
            if 0 in positions:
                columns.insert(positions.index(0), entries.labels)
            yield pa.table(columns, list(map(str, positions)))


def _maps(lengths: np.ndarray, indices: pa.StringArray, values: pa.StringArray) -> pa.MapArray:
    offsets = np.append(0, lengths.cumsum()).astype(np.int32)
    return pa.MapArray.from_arrays(offsets, indices, values)


def _reject(lines: Block, bad: np.ndarray, problem: str) -> None:
    if bad.any():
        line = lines.table["line"][index := int(bad.argmax())].as_py()
        raise DataError(f"{lines.origin}, line {lines.rows[index]}: {line!r:.80} {problem}.")
