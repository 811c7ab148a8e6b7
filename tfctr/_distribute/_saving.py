"""Writes a model's files whole, wherever they are, and from one worker only."""

import contextlib
import os
import pathlib
import shutil
import tempfile
from collections.abc import Callable, Iterator

import tensorflow as tf

from tfctr._utils._writing import replacing


def write_whole(path: str | os.PathLike[str], write: Callable[[pathlib.Path], object]) -> None:
    """Has `write` make a draft, which then replaces `path`, along with any shards beside it."""
    folder, name = os.path.split(os.path.expanduser(path).rstrip("/"))
    remote = "://" in folder
    beside = (folder or ".") if os.path.isdir(folder or ".") else None
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=beside) as drafts:
        write(pathlib.Path(drafts, name))
        for file in [f for f in pathlib.Path(drafts).rglob("*") if f.is_file()]:
            target = os.path.join(folder, file.relative_to(drafts))
            if remote:  # An object store shows a file only once it is whole.
                tf.io.gfile.copy(file, target, overwrite=True)
                continue
            if file.parent != pathlib.Path(drafts):
                os.makedirs(os.path.dirname(target), exist_ok=True)
            with replacing(target) as draft:
                shutil.move(file, draft)


@contextlib.contextmanager
def own_path(path: str, chief: bool) -> Iterator[str]:
    """Yields the path on the chief, and one in a scratch folder on the other workers.

    Saving reads values that all workers must agree on, so all of them have to do it.
    """
    if chief:
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="tfctr-") as scratch:
        yield os.path.join(scratch, os.path.basename(path))
