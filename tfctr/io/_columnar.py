"""The columnar formats that Arrow reads: Parquet, ORC and its own."""

import abc
import functools
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from tfctr.io import _nested
from tfctr.io._file_source import FileSource
from tfctr.io._files import Paths, find_files
from tfctr.io._source import Chain

_ROWS = 8192
_BUFFER_BYTES = 1 << 18  # Without one, Arrow loads whole row groups, which can be the whole file.


class Parquet(Chain):
    """Parquet files. A bare path that ends in `.parquet` or `.pq` is read as `Parquet(path)`.

    Args:
        path: A path, a glob, a folder, a URI or a list of them. Subfolders such as
            `day=2024-05-01` become columns.
    """

    def __init__(self, path: Paths) -> None:
        super().__init__([_ParquetFile(file) for file in find_files(path)])


class ORC(Chain):
    """ORC files, a stripe at a time. A bare path that ends in `.orc` is read as `ORC(path)`.

    Args:
        path: As for `Parquet`.
    """

    def __init__(self, path: Paths) -> None:
        super().__init__([_ORCFile(file) for file in find_files(path)])


class Arrow(Chain):
    """Arrow's files and streams, and so Feather, a batch at a time.

    A bare path that ends in `.arrow`, `.arrows`, `.feather` or `.ipc` is read as `Arrow(path)`.

    Args:
        path: As for `Parquet`.
    """

    def __init__(self, path: Paths) -> None:
        super().__init__([_ArrowFile(file) for file in find_files(path)])


class _ColumnarFile(FileSource):
    @abc.abstractmethod
    def _schema(self, stream: pa.NativeFile) -> pa.Schema: ...

    @abc.abstractmethod
    def _batches(self, stream: pa.NativeFile, columns: list[str]) -> Iterator[pa.RecordBatch]: ...

    @functools.cached_property
    def _roots(self) -> list[tuple[str, str]]:
        with self._file.open_seekable() as stream:
            return _nested.roots(self._schema(stream))

    def _stored_names(self) -> list[str]:
        return [name for name, _ in self._roots]

    def _stored_tables(self, positions: list[int]) -> Iterator[pa.Table]:
        names, roots = zip(*(self._roots[i] for i in positions), strict=True)
        with self._file.open_seekable() as stream:
            for batch in self._batches(stream, list(dict.fromkeys(roots))):
                for start in range(0, len(batch), _ROWS):
                    yield _nested.flattened(batch.slice(start, _ROWS)).select(names)


class _ParquetFile(_ColumnarFile):
    _format = "parquet"

    def _schema(self, stream: pa.NativeFile) -> pa.Schema:
        return pq.read_schema(stream)

    def _batches(self, stream: pa.NativeFile, columns: list[str]) -> Iterator[pa.RecordBatch]:
        file = pq.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        return file.iter_batches(_ROWS, columns=columns)


class _ORCFile(_ColumnarFile):
    _format = "orc"

    def _schema(self, stream: pa.NativeFile) -> pa.Schema:
        return _orc(stream).schema

    def _batches(self, stream: pa.NativeFile, columns: list[str]) -> Iterator[pa.RecordBatch]:
        file = _orc(stream)
        # ORC would take a name with a dot for the path to a nested field.
        chosen = None if any("." in name for name in columns) else columns
        return (file.read_stripe(i, chosen).select(columns) for i in range(file.nstripes))


class _ArrowFile(_ColumnarFile):
    _format = "arrow"

    def _schema(self, stream: pa.NativeFile) -> pa.Schema:
        return _ipc(stream).schema

    def _batches(self, stream: pa.NativeFile, columns: list[str]) -> Iterator[pa.RecordBatch]:
        batches = reader = _ipc(stream)
        if isinstance(reader, pa.ipc.RecordBatchFileReader):
            batches = map(reader.get_batch, range(reader.num_record_batches))
        for batch in batches:
            cells = [_without_views(batch[name]) for name in columns]
            yield pa.RecordBatch.from_arrays(cells, columns)


def _orc(stream: pa.NativeFile) -> "pa.orc.ORCFile":
    import pyarrow.orc  # Some builds of Arrow lack it.

    return pyarrow.orc.ORCFile(stream)


def _ipc(stream: pa.NativeFile) -> pa.ipc.RecordBatchFileReader | pa.ipc.RecordBatchStreamReader:
    is_file = stream.read(6) == b"ARROW1"
    stream.seek(0)
    return pa.ipc.open_file(stream) if is_file else pa.ipc.open_stream(stream)


def _without_views(cells: pa.Array) -> pa.Array:
    """Polars writes text as views, which Arrow cannot filter, and Arrow 17 cannot even cast."""
    if "string_view" not in str(cells.type):
        return cells
    kind = _nested.retyped(cells.type, lambda x: pa.string() if x == pa.string_view() else x)
    try:
        return cells.cast(kind)
    except pa.ArrowNotImplementedError:
        return pa.array(cells.to_pylist(), kind)
