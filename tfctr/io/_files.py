"""Finds the files that paths, globs, folders and URIs name."""

import contextlib
import dataclasses
import fnmatch
import glob
import os
import re
import tempfile
import urllib.parse
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import pyarrow as pa
import pyarrow.fs


@dataclasses.dataclass(frozen=True)
class File:
    """One file, on any of Arrow's file systems.

    Attributes:
        system: Where it is.
        path: Its path there.
        name: What messages call it. A URI's keys and options are left out.
        partition: The columns that folders such as `day=2024-05-01` give all of its rows.
    """

    system: pyarrow.fs.FileSystem
    path: str
    name: str
    partition: dict[str, str]

    def open(self) -> pa.NativeFile:
        """A stream of its bytes, decompressed as its suffix says."""
        return self.system.open_input_stream(self.path)

    def info(self) -> pyarrow.fs.FileInfo:
        return self.system.get_file_info(self.path)

    @contextlib.contextmanager
    def local_path(self) -> Iterator[str]:
        """For readers that cannot take a stream. A remote file is copied for the time being."""
        if isinstance(self.system, pyarrow.fs.LocalFileSystem):
            yield self.path
            return
        with tempfile.NamedTemporaryFile() as copy:
            pyarrow.fs.copy_files(self.path, copy.name, source_filesystem=self.system)
            yield copy.name


Path: TypeAlias = str | os.PathLike[str] | File
Paths: TypeAlias = Path | Sequence[Path]


def find_files(paths: Paths) -> list[File]:
    """Expands a path, a glob, a folder or a list of them. Each must name at least one file."""
    if isinstance(paths, File):
        return [paths]
    if not isinstance(paths, str | os.PathLike):
        return [file for path in paths for file in find_files(path)]

    text = os.path.expanduser(paths)
    if remote := re.match(r"\w\w+://", text):
        system, pattern = pyarrow.fs.FileSystem.from_uri(text)
    else:
        system, pattern = pyarrow.fs.LocalFileSystem(), text
    scheme, root, matches = remote[0] if remote else "", pattern, [pattern]
    if glob.has_magic(pattern) and not system.get_file_info(_resolved(system, pattern)).is_file:
        root = re.sub(r"[^/]*[*?[].*", "", pattern)
        matches = _match(system, root, pattern) if remote else glob.glob(pattern)

    files = [
        File(system, _resolved(system, path), scheme + path, _partition(path.removeprefix(root)))
        for match in sorted(matches)
        for path in _files_under(system, match)
    ]
    if not files:
        raise FileNotFoundError(f"No such file, or an empty folder: {scheme}{pattern}")
    return files


def _resolved(system: pyarrow.fs.FileSystem, path: str) -> str:
    return os.path.abspath(path) if isinstance(system, pyarrow.fs.LocalFileSystem) else path


def _match(system: pyarrow.fs.FileSystem, root: str, pattern: str) -> list[str]:
    depth = pattern.count("/")
    selector = pyarrow.fs.FileSelector(root, True, recursive=depth > root.count("/"))
    paths = (info.path for info in system.get_file_info(selector))
    return [p for p in paths if p.count("/") == depth and fnmatch.fnmatchcase(p, pattern)]


def _files_under(system: pyarrow.fs.FileSystem, path: str) -> list[str]:
    """The file itself, or those in a folder, except markers and hidden ones such as `_SUCCESS`."""
    resolved = _resolved(system, path).rstrip("/")
    if system.get_file_info(resolved).is_file:
        return [path]
    infos = system.get_file_info(pyarrow.fs.FileSelector(resolved, True, recursive=True))
    inner = sorted(info.path.removeprefix(resolved) for info in infos if info.is_file)
    return [path.rstrip("/") + name for name in inner if not re.search(r"/[._][^/=]*(/|$)", name)]


def _partition(path: str) -> dict[str, str]:
    pairs = re.findall(r"([^/=]+)=([^/]*)/", path.replace("__HIVE_DEFAULT_PARTITION__", ""))
    return {urllib.parse.unquote(key): urllib.parse.unquote(value) for key, value in pairs}
