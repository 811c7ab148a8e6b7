"""Paths and globs."""

import glob
import os
from collections.abc import Sequence

Path = str | os.PathLike[str]
Paths = Path | Sequence[Path]


def find_files(paths: Paths) -> list[str]:
    """Expands a path, a glob or a list of them. Each must name at least one file."""
    if not isinstance(paths, str | os.PathLike):
        return [file for path in paths for file in find_files(path)]
    path = os.path.expanduser(paths)
    if os.path.isdir(path):
        pattern = os.path.join(path, "*")
        raise IsADirectoryError(f"{path} is a folder. Name its files, as in {pattern!r}.")
    files = [path] if os.path.isfile(path) else sorted(filter(os.path.isfile, glob.glob(path)))
    if not files:
        raise FileNotFoundError(f"No such file: {path}")
    return files
