"""The numbered folders that TensorFlow Serving watches."""

import itertools
import os
import pathlib
import re
import shutil
import uuid
from collections.abc import Callable


def latest(base: pathlib.Path) -> pathlib.Path | None:
    versions = [path for path in base.iterdir() if re.fullmatch("[0-9]+", path.name)]
    return max(versions, key=lambda path: int(path.name), default=None)


def publish(base: pathlib.Path, write: Callable[[pathlib.Path], None]) -> pathlib.Path:
    """Lets `write` fill a folder, and then renames it to the next version.

    A server loads whatever has a number for a name, so nothing may have one until it is whole.
    """
    draft = base / f".draft-{uuid.uuid4().hex}"
    draft.mkdir(parents=True)
    try:
        write(draft)
        _flush(draft)
        newest = latest(base)
        for number in itertools.count(int(newest.name) + 1 if newest else 1):
            target = base / str(number)
            try:
                os.rename(draft, target)
                break
            except OSError:
                if not target.exists():  # Otherwise another export took the number first.
                    raise
        return target
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _flush(folder: pathlib.Path) -> None:
    """Without this, a power cut could keep the rename and lose the contents."""
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
