"""Replaces a file whole or not at all."""

import contextlib
import os
import pathlib
import shutil
import tempfile
from collections.abc import Iterator


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[pathlib.Path]:
    """Yields a draft to write, which takes the file's place and mode if the block ends well.

    The draft has the file's name, in a hidden folder beside it. A link is followed, and a pipe or a
    device is written as it is.
    """
    path = pathlib.Path(path).expanduser()
    if path.exists() and not path.is_file():
        yield path
        return
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {target.parent}.")
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=target.parent) as folder:
        yield (draft := pathlib.Path(folder, path.name))
        flush(draft)
        if target.exists():
            shutil.copymode(target, draft)
            with contextlib.suppress(PermissionError):  # Only root may give a file away.
                shutil.chown(draft, target.stat().st_uid, target.stat().st_gid)
        draft.replace(target)


def flush(path: pathlib.Path) -> None:
    """Without this, a power cut could keep a rename and lose the contents."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())
