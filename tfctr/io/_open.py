"""Turns whatever a user calls a source into a `Source`."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import tensorflow as tf

from tfctr.io._avro import Avro
from tfctr.io._columnar import ORC, Arrow, Parquet
from tfctr.io._csv import CSV
from tfctr.io._files import File, Paths, find_files, is_marker
from tfctr.io._frame import Frame, columns_of, is_row, of_rows
from tfctr.io._json import JSONLines
from tfctr.io._libfm import LibFFM, LibFM
from tfctr.io._source import Chain, Source
from tfctr.io._tensors import Tensors
from tfctr.io._tfrecord import TFRecord

# A path, a glob, a folder, a URI, a `Source`, a pandas, Polars or Arrow table, a dict of arrays, a
# dict of one row's values, a `tf.data.Dataset` of raw rows, or a list of these.
SourceLike: TypeAlias = Any

# Each format's reader, and the suffixes of its files. Any other file is delimited text.
FORMATS: dict[str, tuple[Callable[[Paths], Source], str]] = {
    "parquet": (Parquet, r"\.(parquet|pq)$"),
    "orc": (ORC, r"\.orc$"),
    "arrow": (Arrow, r"\.(arrows?|feather|ipc)$"),
    "jsonl": (JSONLines, r"\.(jsonl?|ndjson|jsonlines)(\.(gz|bz2|zst|lz4))?$"),
    "libfm": (LibFM, r"\.(libfm|libsvm|svm)(\.\w+)?$"),
    "libffm": (LibFFM, r"\.(libffm|ffm)(\.\w+)?$"),
    "tfrecord": (TFRecord, r"\.tfrecords?\b"),
    "avro": (Avro, r"\.avro$"),
    "csv": (CSV, ""),
}


def open_source(source: SourceLike, label: str | None = None) -> Source:
    """Opens a source. `label` names the second element of a dataset of pairs."""
    if isinstance(source, Source):
        return source.with_label(label) if label else source
    if isinstance(source, str | os.PathLike | File):
        return Chain([_open_file(file) for file in find_files(source)])
    if is_row(source):
        return of_rows([source])
    if isinstance(source, list | tuple):
        if all(isinstance(x, Mapping) for x in source) and (not source or any(map(is_row, source))):
            return of_rows(source)
        return Chain([open_source(part, label) for part in source if not is_marker(part)])
    if isinstance(source, tf.data.Dataset):
        return Tensors(source, label or "label")
    if (columns := columns_of(source)) is not None:
        return Frame(columns)
    raise TypeError(
        "A source must be a path, a glob, a pandas, Polars or Arrow table, a dict of arrays or of "
        f"one row's values, a tf.data.Dataset, or a list of these. "
        f"Received: {type(source).__name__}"
    )


def open_repeatable(source: SourceLike, label: str | None = None) -> Source:
    """Opens a source so that every pass meets its rows in the same order."""
    return open_source(source, label).repeatable()


def _open_file(file: File) -> Source:
    name = os.path.basename(file.inner_path()).lower()
    return next(read for read, suffix in FORMATS.values() if re.search(suffix, name))(file)
