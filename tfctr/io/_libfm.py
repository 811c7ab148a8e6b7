"""The text format of libFM and libSVM."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tfctr.io import _cells
from tfctr.io._csv import ROW_BYTES
from tfctr.io._file_source import FileSource
from tfctr.io._files import Paths, find_files
from tfctr.io._source import Block, Chain, DataError

_LINE = rf"^[^\s:]+(\s+[^\s:]+:{_cells.NUMBER})*$"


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


class _LibFMFile(FileSource):
    def _stored_names(self) -> list[str]:
        label, fields = self._options
        return [label, *(fields or ["features"])]

    def _stored_tables(self, positions: list[int]) -> Iterator[pa.Table]:
        read = pyarrow.csv.ReadOptions(block_size=ROW_BYTES, column_names=["line"])
        parse = pyarrow.csv.ParseOptions(
            delimiter="\x1f", quote_char=False, ignore_empty_lines=False
        )
        convert = pyarrow.csv.ConvertOptions(column_types={"line": pa.string()})
        first = 1
        with self._file.open() as stream:
            for batch in pyarrow.csv.open_csv(stream, read, parse, convert):
                text = pc.replace_substring_regex(batch["line"], r"#.*|\sqid:\d+", "")
                text = pc.utf8_trim_whitespace(text)
                lines = Block.of(pa.table({"line": text}), self.name, first)
                first += len(text)
                if len(lines := lines.filter(np.asarray(pc.not_equal(text, "")))):
                    yield self._parse(lines).select(positions)

    def _parse(self, lines: Block) -> pa.Table:
        text, fields = lines.table["line"].combine_chunks(), self._options[1]
        reject = functools.partial(_reject, lines)
        reject(~np.asarray(pc.match_substring_regex(text, _LINE)), "is not `label index:value ...`")
        words = pc.utf8_split_whitespace(text)
        labels, entries = pc.list_element(words, 0), pc.list_slice(words, 1)
        pairs = pc.split_pattern(entries.flatten(), ":").flatten()
        indices, values = pairs[::2], pairs[1::2]
        if fields is None:
            features = pa.MapArray.from_arrays(entries.offsets, indices, values)
            return pa.table([labels, features], self.stored_names)

        count = len(fields)
        reject(np.asarray(pc.list_value_length(entries)) != count, f"has not {count} entries")
        others = _cells.parse_numbers(values)[0].reshape(-1, count) != 1
        reject(others.any(axis=1), "has a value other than 1, which `fields` would lose")
        categories = [indices[i::count].dictionary_encode() for i in range(count)]
        return pa.table([labels, *categories], self.stored_names)


def _reject(lines: Block, bad: np.ndarray, problem: str) -> None:
    if bad.any():
        line = lines.table["line"][index := int(bad.argmax())].as_py()
        raise DataError(f"{lines.origin}, line {lines.rows[index]}: {line!r:.80} {problem}.")
