"""Score the rows of a file with an export, and write the scores as CSV."""

import argparse
import contextlib
import csv
import os
import re
import sys
import uuid
from collections.abc import Iterator
from typing import TextIO

import tfctr
from tfctr._cli import _reading
from tfctr.features._kinds import MultiValued
from tfctr.io import _cells
from tfctr.io._files import find_files

# What a spreadsheet would run as a formula. Signed numbers are harmless.
_FORMULA = re.compile(r"[=@\t\r]|[+-](?!(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$|$)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("export", metavar="DIR", help="an export, or the folder of its versions")
    _reading.add_arguments(parser)
    parser.add_argument(
        "--keep", action="append", default=[], metavar="COLUMN", help="copy it beside the scores"
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="default: standard output")


def run(args: argparse.Namespace) -> None:
    inputs = [os.path.realpath(file.path) for file in find_files(args.files)]
    if args.output and os.path.realpath(args.output) in inputs:
        raise ValueError(f"{args.output} is an input, and the scores would overwrite it.")
    scorer = tfctr.serving.load(args.export)
    with _output(args.output) as output:
        writer = csv.writer(output, lineterminator="\n")
        for index, (block, scores) in enumerate(scorer.stream(_reading.source(args), args.keep)):
            if index == 0:
                writer.writerow([*map(_as_text, args.keep), scorer.output])
            kept = (_cells.read_text(block, name, MultiValued.separator) for name in args.keep)
            columns = (map(_as_text, cells.to_pylist()) for cells in kept)
            writer.writerows(zip(*columns, scores.astype(str), strict=True))


def _as_text(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


@contextlib.contextmanager
def _output(path: str | None) -> Iterator[TextIO]:
    """Opens the output so that a failure leaves any older file as it was."""
    if path is None:
        yield sys.stdout
        return
    replace = os.path.isfile(path) or not os.path.exists(path)  # Not a pipe or a device.
    draft = f"{os.path.realpath(path)}.{uuid.uuid4().hex[:8]}.draft" if replace else path
    try:
        with open(draft, "w", encoding="utf-8", newline="") as file:
            yield file
        if replace:
            os.replace(draft, os.path.realpath(path))
    finally:
        if replace and os.path.exists(draft):
            os.remove(draft)
