"""JSON Lines."""

import codecs
import io
import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from tfctr.io import _cells, _nested
from tfctr.io._csv import ROW_BYTES
from tfctr.io._file_source import FileSource
from tfctr.io._files import Paths, find_files
from tfctr.io._frame import from_records
from tfctr.io._source import MAX_COLUMNS, Chain, DataError

_CHUNK_BYTES = 1 << 18  # Arrow gives every key in a chunk a cell in each of its rows.
_ONE_DOCUMENT = (
    "If the file is one JSON document, save it with an object on each line, as pandas does in "
    "to_json(path, orient='records', lines=True)."
)


class JSONLines(Chain):
    """Files with a JSON object on each line, in UTF-8, plain or compressed.

    A bare path that ends in `.jsonl`, `.ndjson` or `.json` is read as `JSONLines(path)`. The
    columns are the keys that any line has, which takes one pass to find. An absent key is a missing
    value.

    Args:
        path: A path, a glob, a folder, a URI or a list of them.
    """

    def __init__(self, path: Paths) -> None:
        super().__init__([_JSONFile(file) for file in find_files(path)])


class _JSONFile(FileSource):
    _format = "jsonl"

    def _stored_names(self) -> list[str]:
        filled: dict[str, bool] = {}
        for table in self._parsed():
            for name, kind in zip(table.column_names, table.schema.types, strict=True):
                filled[name] = filled.get(name) or kind not in (pa.null(), pa.list_(pa.null()))
            if len(filled) > MAX_COLUMNS:
                raise DataError(
                    f"{self.name} has over {MAX_COLUMNS:,} keys, such as {name!r:.80}, and each "
                    f"would be a column. Write keys that are data as a list. {_ONE_DOCUMENT}"
                )
        return _nested.without_empty_parents(filled)

    def _stored_tables(self, positions: list[int]) -> Iterator[pa.Table]:
        names = [self.column_names[i] for i in positions]
        for table in self._parsed():
            cells = dict(zip(table.column_names, table.columns, strict=True))
            yield pa.table([cells.get(name, pa.nulls(len(table))) for name in names], names)

    def _missing_column_hint(self) -> str:
        return f" {_ONE_DOCUMENT}" * any(name.endswith(".0") for name in self.column_names)

    def _parsed(self) -> Iterator[pa.Table]:
        first, known = 1, pa.schema([])
        with self._file.open() as raw, io.BufferedReader(raw) as stream:
            while chunk := stream.read(_CHUNK_BYTES).removeprefix(codecs.BOM_UTF8 * (first == 1)):
                if len(rest := stream.readline(ROW_BYTES)) == ROW_BYTES:
                    raise DataError(
                        f"{self.name} has a line of over {ROW_BYTES:,} bytes. {_ONE_DOCUMENT}"
                    )
                try:
                    batch, known = _by_arrow(chunk := chunk + rest, known)
                    yield _nested.flattened(batch)
                except pa.ArrowException:
                    records = list(self._records(chunk, first))
                    yield from from_records(iter(records), _nested.names_in(records))
                    known = pa.schema([])
                first += chunk.count(b"\n")

    def _records(self, chunk: bytes, first: int) -> Iterator[dict[str, Any]]:
        """Python reads what Arrow cannot, such as numbers among text, and names a bad line."""
        for number, line in enumerate(chunk.decode().split("\n"), first):
            try:
                record = json.loads(line.strip() or "{}")
            except ValueError:
                record = None
            if not isinstance(record, dict):
                problem = f"{self.name}, line {number}: {line!r:.80} is no JSON object."
                raise DataError(self._true_cause() or f"{problem} {_ONE_DOCUMENT}")
            if line.strip():
                yield record


def _by_arrow(chunk: bytes, known: pa.Schema) -> tuple[pa.RecordBatch, pa.Schema]:
    """Parses whole lines, given the types of the keys met before, and returns the new types too."""
    read = pyarrow.json.ReadOptions(use_threads=False, block_size=len(chunk) + 1)
    parse = pyarrow.json.ParseOptions(explicit_schema=known)
    if not chunk.lstrip().startswith(b"{") or b"\nnull" in chunk:
        raise pa.ArrowInvalid("Arrow 17 takes `null` for a row, and crashes if it is the first.")
    table = pyarrow.json.read_json(pa.BufferReader(chunk), read, parse)
    wanted = pa.schema(_nested.retyped(pa.struct(table.schema), _as_written))
    if wanted != table.schema:
        return _by_arrow(chunk, wanted)
    table.validate(full=True)  # The parser does not check the encoding.
    (batch,) = table.combine_chunks().to_batches()
    if not batch.num_columns or any(map(_may_be_rounded, _nested.flattened(batch).columns)):
        raise pa.ArrowInvalid("It has no keys, or integers beyond 64 bits.")
    return batch, pa.schema(field for field in wanted if "null" not in str(field.type))


def _as_written(kind: pa.DataType) -> pa.DataType:
    """Arrow takes some text for timestamps, and so would lose its zone."""
    return pa.string() if pa.types.is_timestamp(kind) else kind


def _may_be_rounded(cells: pa.ChunkedArray) -> bool:
    if _cells.is_list(cells.type):
        return _may_be_rounded(pc.list_flatten(cells))
    return cells.type == pa.float64() and (pc.max(pc.abs(cells)).as_py() or 0) >= 2**53
