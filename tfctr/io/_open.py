"""Turns whatever a user calls a source into a `Source`."""

import os
import re
from typing import Any, TypeAlias

import tensorflow as tf

from tfctr.io._avro import Avro
from tfctr.io._csv import CSV
from tfctr.io._files import File, find_files, is_marker
from tfctr.io._frame import Frame, columns_of
from tfctr.io._libfm import LibFM
from tfctr.io._parquet import Parquet
from tfctr.io._source import Chain, Source
from tfctr.io._tensors import Tensors
from tfctr.io._tfrecord import TFRecord

# A path, a glob, a folder, a URI, a `Source`, a pandas, Polars or Arrow table, a dict of arrays, a
# `tf.data.Dataset` of raw rows, or a list of these.
SourceLike: TypeAlias = Any

_FORMATS = {
    r"\.(parquet|pq)$": Parquet,
    r"\.(libfm|libsvm|svm)(\.\w+)?$": LibFM,
    r"\.tfrecords?\b": TFRecord,
    r"\.avro$": Avro,
}


def open_source(source: SourceLike, label: str | None = None) -> Source:
    """Opens a source. `label` names the second element of a dataset of pairs."""
    if isinstance(source, Source):
        return source.with_label(label) if label else source
    if isinstance(source, str | os.PathLike | File):
        return Chain([_open_file(file) for file in find_files(source)])
    if isinstance(source, list | tuple):
        return Chain([open_source(part, label) for part in source if not is_marker(part)])
    if isinstance(source, tf.data.Dataset):
        return Tensors(source, label or "label")
    if (columns := columns_of(source)) is not None:
        return Frame(columns)
    raise TypeError(
        "A source must be a path, a glob, a pandas, Polars or Arrow table, a dict of arrays, a "
        f"tf.data.Dataset, or a list of these. Received: {type(source).__name__}"
    )


def open_repeatable(source: SourceLike, label: str | None = None) -> Source:
    """Opens a source so that every pass meets its rows in the same order."""
    return open_source(source, label).repeatable()


def _open_file(file: File) -> Source:
    name = os.path.basename(file.path).lower()
    return next((kind for suffix, kind in _FORMATS.items() if re.search(suffix, name)), CSV)(file)
