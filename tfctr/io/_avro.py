"""Avro files."""

import functools
import io
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from tfctr._utils import _optional
from tfctr.io._file_source import FileSource
from tfctr.io._files import Paths, find_files
from tfctr.io._frame import from_records
from tfctr.io._source import Chain


class Avro(Chain):
    """Avro files of records. A bare path that ends in `.avro` is read as `Avro(path)`.

    It needs `fastavro`, which `tfctr[avro]` and `tfctr[io]` install. Every codec of the Avro
    specification is read.

    Args:
        path: A path, a glob, a folder, a URI or a list of them.
    """

    def __init__(self, path: Paths) -> None:
        reader = _optional.require("fastavro", "avro").reader
        super().__init__([_AvroFile(file, reader) for file in find_files(path)])


class _AvroFile(FileSource):
    _format = "avro"

    def _stored_names(self) -> list[str]:
        return list(self._maps)

    @functools.cached_property
    def _maps(self) -> dict[str, bool]:
        """Each column, and whether it holds maps."""
        with self._file.open() as stream:
            return dict(_columns("", self._options(stream).writer_schema, {}))

    def _stored_tables(self, positions: list[int]) -> Iterator[pa.Table]:
        names = [self.column_names[i] for i in positions]
        with self._file.open() as stream:
            records = self._options(io.BufferedReader(stream))
            yield from from_records(records, names, [name for name in names if self._maps[name]])


def _columns(path: str, schema: Any, records: dict[str, Any]) -> Iterator[tuple[str, bool]]:
    """Walks a schema. `records` has those that are defined and, lest they recur, not being read."""
    match schema:
        case str() if schema in records:
            yield from _columns(path, records.pop(schema), records)
        case list() if options := [option for option in schema if option != "null"]:
            for option in options:
                yield from _columns(path, option, records)
        case {"type": "record", "name": name, "fields": fields}:
            for field in fields:
                yield from _columns(f"{path}.{field['name']}", field["type"], records)
            records[name] = schema
        case {"type": "array", "items": items}:
            yield from _columns(path, items, records)
        case _:
            yield path[1:], isinstance(schema, dict) and schema["type"] == "map"
