"""Times contenders in turns, each in its own process, so that both drift and memory are fair."""

import functools
import multiprocessing
import os
import resource
import statistics
import sys
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from typing import NamedTuple

# Sets a job up, and returns a function that does it once and says how many seconds that took.
Contender = Callable[[], Callable[[], float]]


class Result(NamedTuple):
    seconds: float
    peak_megabytes: float


def peak_megabytes() -> float:
    """The most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Kilobytes, on Linux.


def unpooled(contender: Contender) -> Contender:
    """Runs a baseline on TensorFlow's own default allocator, which importing tfctr replaces."""
    return functools.partial(_without_pool, contender)


def _without_pool(contender: Contender) -> Callable[[], float]:
    os.environ["TF_CPU_ALLOCATOR_USE_BFC"] = "false"
    return contender()


def race(contenders: Mapping[str, Contender], rounds: int) -> dict[str, Result]:
    """Returns each contender's median over the rounds. Only one of them runs at any moment."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    context = multiprocessing.get_context("spawn")
    pipes, processes = {}, []
    for name, contender in contenders.items():
        pipes[name], theirs = context.Pipe()
        processes.append(context.Process(target=_serve, args=(contender, theirs), daemon=True))
        processes[-1].start()
        theirs.close()
        pipes[name].recv()

    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, pipe in pipes.items():
            pipe.send(True)
            times[name].append(pipe.recv())
    results = {}
    for (name, pipe), process in zip(pipes.items(), processes, strict=True):
        pipe.send(False)
        results[name] = Result(statistics.median(times[name]), pipe.recv())
        process.join()
    return results


def _serve(contender: Contender, pipe: Connection) -> None:
    sys.stdout = sys.stderr  # Progress bars stay out of the table.
    job = contender()
    pipe.send("ready")
    while pipe.recv():
        pipe.send(job())
    pipe.send(peak_megabytes())
