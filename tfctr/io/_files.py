"""Finds the files that paths, globs, folders and URIs name: those that a shell and Spark take.

`pyarrow.dataset` has no globs, skips a partition such as `_day=1`, and reads `day=007` as 7.
"""

import contextlib
import dataclasses
import fnmatch
import glob
import os
import posixpath
import re
import shutil
import tempfile
import urllib.parse
import zipfile
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import pyarrow as pa
import pyarrow.fs

from tfctr.io._source import DataError

_HIDDEN = re.compile(r"\..*|_[^=]*|.*\._COPYING_")
_MARKER = re.compile(r"_(SUCCESS|temporary|(common_|spark_)?metadata|(started|committed)_\w+)")
_TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi"}
# A password may hold `/` and `@`. Digits before a `/` are a port, except in S3, which has none.
_KEYS = r"(?:(?<=s3://)[^/:\s]*:|[^/:\s]*:(?!\d{2,5}/))[^@]*@(?:[^/@]*@)*"
_URI = re.compile(rf"(?s)(\w\w+://)({_KEYS})?([^/?]*)(.*?)(\?[\w.-]+=.*)?")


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

    def info(self) -> pyarrow.fs.FileInfo:
        return self.system.get_file_info(self.path)

    def inner_path(self) -> str:
        """Its path or, for a zip archive, that of the one file in it."""
        if not self._is_zip:
            return self.path
        with self._zip() as (_, member):
            return member

    @contextlib.contextmanager
    def open(self) -> Iterator[pa.NativeFile]:
        """A stream of its bytes, decompressed as its suffix says."""
        if not self._is_zip:
            with self.system.open_input_stream(self.path) as stream:
                yield stream
            return
        with self._zip() as (archive, member), archive.open(member) as stream:
            yield pa.PythonFile(stream, "r")

    @contextlib.contextmanager
    def open_seekable(self) -> Iterator[pa.NativeFile]:
        if not self._is_zip:
            with self.system.open_input_file(self.path) as stream:
                yield stream
            return
        with self.local_path() as path, pa.OSFile(path) as stream:
            yield stream

    @contextlib.contextmanager
    def local_path(self) -> Iterator[str]:
        """For readers that cannot take a stream. A remote or zipped file is copied for a time."""
        if isinstance(self.system, pyarrow.fs.LocalFileSystem) and not self._is_zip:
            yield self.path
            return
        with tempfile.NamedTemporaryFile() as copy:
            with self.open() if self._is_zip else self.open_seekable() as stream:
                shutil.copyfileobj(stream, copy)
            copy.flush()
            yield copy.name

    @property
    def _is_zip(self) -> bool:
        return self.path.lower().endswith(".zip")

    @contextlib.contextmanager
    def _zip(self) -> Iterator[tuple[zipfile.ZipFile, str]]:
        with self.system.open_input_file(self.path) as stream:
            try:
                archive = zipfile.ZipFile(stream)
            except (zipfile.BadZipFile, pa.ArrowInvalid) as error:
                raise DataError(f"{self.name} is no whole zip archive: {error}") from None
            names = [x for x in archive.namelist() if not re.search(r"(^|/)(\.|__MACOSX|$)", x)]
            if len(names) != 1:
                raise DataError(
                    f"{self.name} holds {len(names)} files, {names!r:.200}, and only a zip of one "
                    "is read. Unpack it, and name the files of the log."
                )
            yield archive, names[0]


Path: TypeAlias = str | os.PathLike[str] | File
Paths: TypeAlias = Path | Sequence[Path]


def find_files(paths: Paths) -> list[File]:
    """Expands a path, a glob, a folder or a list of them. Each must name at least one file."""
    if isinstance(paths, File):
        return [paths]
    if not isinstance(paths, str | os.PathLike):
        return [file for path in paths if not is_marker(path) for file in find_files(path)]

    scheme, system, pattern = _locate(os.path.expanduser(paths))
    tree = _Tree(system, scheme)
    if tree.info(pattern).is_file:
        return [tree.file(pattern, root=pattern)]
    found: dict[str, str] = {}
    for choice in [pattern] if tree.exists(pattern) else _choices(pattern):
        root, names = choice, list[str]()
        while glob.has_magic(root) and not tree.exists(root):
            root, name = posixpath.split(root)
            names.insert(0, name)
        files = [file for match in tree.matches(root, names) for file in tree.files(match)]
        tree.refuse_tables(root, files)
        found |= dict.fromkeys(files, root)
    if not found:
        raise FileNotFoundError(f"No such file, or an empty folder: {scheme}{pattern}")
    return [tree.file(path, root) for path, root in found.items()]


def is_marker(path: object) -> bool:
    """Whether this is what Spark leaves beside the data, which a shell's `logs/*` lists too."""
    is_path = isinstance(path, str | os.PathLike)
    return is_path and _MARKER.fullmatch(posixpath.basename(str(path).rstrip("/"))) is not None


def without_secrets(text: str) -> str:
    """Takes the keys and options out of every URI in a message."""
    return re.sub(rf"(\w\w+://?)(?:{_KEYS})?(\S*?)(?:\?[\w.-]+=\S*|(?=\s|$))", r"\1\2", text)


def _locate(text: str) -> tuple[str, pyarrow.fs.FileSystem, str]:
    """Splits a path or a URI into its scheme, its file system and the path there."""
    if not (uri := _URI.fullmatch(text)):
        return "", pyarrow.fs.LocalFileSystem(), text
    scheme, keys, host, path, options = uri.groups("")
    keys = keys and urllib.parse.quote(keys[:-1], safe="%:") + "@"
    quoted = scheme + keys + host + urllib.parse.quote(path, safe="%/") + options
    try:
        system, inner = pyarrow.fs.FileSystem.from_uri(quoted)
        return scheme, system, inner
    except (ValueError, OSError) as error:
        kind = OSError if isinstance(error, OSError) else ValueError
        reason = str(error).replace(quoted, scheme + host + path)
    raise kind(f"{scheme}{host}{path} cannot be opened: {reason}")  # Arrow's error shows the keys.


def _choices(pattern: str) -> list[str]:
    """Spells out `{a,b}`."""
    if not (braces := re.fullmatch(r"(.*?)\{([^{}]*,[^{}]*)\}(.*)", pattern)):
        return [pattern]
    return [x for word in braces[2].split(",") for x in _choices(braces[1] + word + braces[3])]


@dataclasses.dataclass(frozen=True)
class _Tree:
    """A file system, on which paths keep the spelling that they were given in."""

    system: pyarrow.fs.FileSystem
    scheme: str

    def info(self, path: str) -> pyarrow.fs.FileInfo:
        return self.system.get_file_info(self._resolved(path))

    def exists(self, path: str) -> bool:
        return self.info(path).type != pyarrow.fs.FileType.NotFound

    def file(self, path: str, root: str) -> File:
        inner = path.removeprefix(root).replace("__HIVE_DEFAULT_PARTITION__", "")
        pairs = re.findall(r"([^/=]+)=([^/]*)/", inner)
        partition = {urllib.parse.unquote(k): urllib.parse.unquote(v) for k, v in pairs}
        return File(self.system, self._resolved(path), self.scheme + path, partition)

    def matches(self, path: str, patterns: list[str]) -> list[str]:
        """The paths under `path` whose names match the patterns, one for each level."""
        if patterns in ([], ["**"]):
            return [path]
        if self.info(path).type != pyarrow.fs.FileType.Directory:
            return []
        pattern, *rest = patterns
        if pattern == "**":
            inner = [path, *self._visible(path, pyarrow.fs.FileType.Directory)]
        elif glob.has_magic(pattern):
            names = fnmatch.filter(self._list(path, False), pattern.replace("[^", "[!"))
            names = [n for n in names if pattern[0] in "._" or not _HIDDEN.fullmatch(n)]
            inner = [posixpath.join(path, name) for name in names]
        else:
            inner = [posixpath.join(path, pattern)]
        return sorted(match for child in inner for match in self.matches(child, rest))

    def files(self, path: str) -> list[str]:
        """The file itself, or those in a folder."""
        return [path] if self.info(path).is_file else self._visible(path, pyarrow.fs.FileType.File)

    def refuse_tables(self, root: str, files: list[str]) -> None:
        """A table's folder still holds the files that its log has removed."""
        folders, top = set(), len(self._resolved(root))
        for folder in {posixpath.dirname(self._resolved(file)) for file in files}:
            while len(folder := re.sub(r"(/[^/]*=[^/]*)+$|/_delta_log$", "", folder)) > top:
                folders.add(folder)
                folder = posixpath.dirname(folder)
            folders.add(folder)
        for folder in sorted(folders):
            for log, kind in _TABLE_LOGS.items():
                if self.exists(posixpath.join(folder, log)):
                    raise ValueError(
                        f"{self.scheme}{folder} is a {kind} table, whose files hold deleted rows "
                        f"too. Read it with a {kind} library, and pass the table that it gives."
                    )

    def _visible(self, folder: str, kind: pyarrow.fs.FileType) -> list[str]:
        return [
            posixpath.join(folder, name)
            for name, found in self._list(folder, True).items()
            if found == kind and not any(map(_HIDDEN.fullmatch, name.split("/")))
        ]

    def _list(self, folder: str, recursive: bool) -> dict[str, pyarrow.fs.FileType]:
        base = self._resolved(folder)
        infos = self.system.get_file_info(pyarrow.fs.FileSelector(base, True, recursive))
        return dict(sorted((info.path.removeprefix(base).strip("/"), info.type) for info in infos))

    def _resolved(self, path: str) -> str:
        local = isinstance(self.system, pyarrow.fs.LocalFileSystem)
        return os.path.abspath(path) if local else path.rstrip("/")
