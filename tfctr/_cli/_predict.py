"""Score the rows of a file with an export, and write the scores as CSV."""

import argparse
import contextlib
import csv
import io
import os
import re
import sys
from collections.abc import Iterator
from typing import TextIO

import pyarrow as pa

import tfctr
from tfctr._cli import _reading
from tfctr._utils._writing import replacing
from tfctr.io import _cells
from tfctr.io._files import File, find_files, without_secrets
from tfctr.io._open import open_source

# What a spreadsheet would run as a formula, even after spaces. Signed numbers are harmless.
_FORMULA = re.compile(r"[\t\r]|\s*([=@]|[+-](?!(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\Z|\Z))")
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("export", metavar="DIR", help="an export, or the folder of its versions")
    _reading.add_arguments(parser)
    add = parser.add_argument
    add("--keep", action="append", default=[], metavar="COLUMN", help="copy it beside the scores")
    add(
        "--verbatim", action="store_true", help="put no ' before kept cells that look like formulas"
    )
    add("-o", "--output", metavar="FILE", help="may end in .gz; default: standard output")


def run(args: argparse.Namespace) -> None:
    scorer = tfctr.serving.load(args.export)
    source = _reading.source(args, _inputs(args, scorer.outputs))
    spell = str if args.verbatim else _as_text
    with _output(args.output) as output:
        writer = csv.writer(_Lines(output))
        header = [[*args.keep, *scorer.outputs]]  # It waits until the first rows are known good.
        for block, scores in scorer.stream(source, args.keep):
            named = scores if isinstance(scores, dict) else {scorer.output: scores}
            if header:
                writer.writerow(map(spell, header.pop()))
            kept = [map(spell, _cells.read_text(block, c, "|").to_pylist()) for c in args.keep]
            writer.writerows(zip(*kept, *(x.astype(str) for x in named.values()), strict=True))
        writer.writerows(map(spell, names) for names in header)


def _inputs(args: argparse.Namespace, outputs: list[str]) -> list[File]:
    """The files to score, without the scores that an earlier run left among them."""
    files = find_files(args.files)
    if args.output is None:
        return files
    if "://" in args.output:
        raise ValueError(f"The output must be a local file, not {without_secrets(args.output)}.")
    output = os.path.realpath(os.path.expanduser(args.output))
    others = [file for file in files if os.path.realpath(file.path) != output]
    if len(others) < len(files):
        header = open_source(output).column_names
        if not others or header not in ([], [*args.keep, *outputs], outputs):
            raise ValueError(f"{args.output} is an input, and the scores would overwrite it.")
    return others


def _as_text(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


class _Lines:
    """Ends rows with a line feed. Asked to do so itself, `csv` would not quote a lone `\\r`."""

    def __init__(self, file: TextIO) -> None:
        self._file = file

    def write(self, row: str) -> None:
        self._file.write(row.removesuffix("\r\n") + "\n")


@contextlib.contextmanager
def _output(path: str | None) -> Iterator[TextIO]:
    """Opens the output, which is compressed as its suffix says."""
    if path is None:
        yield sys.stdout
        return
    with replacing(path) as draft, open(draft, "wb") as file:
        stream = pa.output_stream(file, _CODECS.get(draft.suffix))
        with io.TextIOWrapper(stream, "utf-8", newline="") as text:
            yield text
