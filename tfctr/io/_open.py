"""Turns whatever a user calls a source into a `Source`."""

import os
from collections.abc import Mapping
from typing import Any, TypeAlias

from tfctr.io._csv import CSV
from tfctr.io._files import find_files
from tfctr.io._frame import Frame
from tfctr.io._parquet import Parquet
from tfctr.io._source import Chain, Source

# A path, a glob, a `Source`, a pandas, Polars or Arrow table, a dict of arrays, or a list of these.
SourceLike: TypeAlias = Any


def open_source(source: SourceLike) -> Source:
    if isinstance(source, Source):
        return source
    if isinstance(source, str | os.PathLike):
        return Chain([_open_file(file) for file in find_files(source)])
    if isinstance(source, list | tuple):
        return Chain([open_source(part) for part in source])
    if isinstance(source, Mapping) or hasattr(source, "iloc"):
        return Frame(list(source.items()))
    if hasattr(source, "column_names"):  # Arrow
        return Frame(list(zip(source.column_names, source.columns, strict=True)))
    if hasattr(source, "get_columns"):  # Polars
        return Frame([(column.name, column) for column in source.get_columns()])
    raise TypeError(
        "A source must be a path, a glob, a pandas, Polars or Arrow table, a dict of arrays, or a "
        f"list of these. Received: {type(source).__name__}"
    )


def _open_file(path: str) -> Source:
    return Parquet(path) if path.lower().endswith((".parquet", ".pq")) else CSV(path)
