"""A line on standard error, for passes that take long."""

import sys
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

T = TypeVar("T", bound=Sized)

_SECONDS = 10


def with_progress(blocks: Iterable[T], name: str) -> Iterator[T]:
    """Passes the blocks on. In a log that is no terminal, lines come ever more rarely."""
    start, rows, due = time.monotonic(), 0, float(_SECONDS)
    terminal = sys.stderr.isatty()
    for block in blocks:
        yield block
        rows += len(block)
        if (seconds := time.monotonic() - start) >= due:
            due = seconds + (1 if terminal else min(seconds, 300))
            line = f"Reading {name}: {rows:,} rows in {seconds:.0f} s"
            print(line, end="\r" if terminal else "\n", file=sys.stderr, flush=True)
    if terminal and due > _SECONDS:
        print(file=sys.stderr)
