"""Tells from its first bytes what a file really is, so that an error can name the true cause."""

import re
from typing import NamedTuple

import pyarrow as pa

from tfctr.io import _cells

_NUMBER = r"[-+]?[\d.]+(?:[eE][-+]?\d+)?"


class Finding(NamedTuple):
    """What to say of a file, and the name of its format if tfctr reads that."""

    message: str
    format: str | None = None


def _format(reader: str, format: str) -> Finding:
    way_out = f"Read it with tfctr.io.{reader}(path), or --format {format}."
    return Finding(f"is in the format {format}, though its name does not say so. {way_out}", format)


def _convert(what: str, how: str = "Save it as CSV or Parquet") -> Finding:
    return Finding(f"is {what}, which tfctr does not read. {how}.")


def _wide(encoding: str) -> Finding:
    way_out = f"tfctr.io.CSV(path, encoding={encoding!r}), or --encoding {encoding}"
    return Finding(
        f"is {encoding.upper()} text. If it is delimited, read it with {way_out}.", "wide"
    )


_WORKBOOK = _convert("a spreadsheet", "Save it as CSV, or pass pandas.read_excel(path)")
_BINARY = {
    r"PAR1": _format("Parquet", "parquet"),
    r"ORC": _format("ORC", "orc"),
    r"ARROW1|\xff\xff\xff\xff": _format("Arrow", "arrow"),
    r"Obj\x01": _format("Avro", "avro"),
    r"..\0{6}.{4}\n": _format("TFRecord", "tfrecord"),
    r"PK\x03\x04.*(\[Content_Types\]|xl/|docProps/|opendocument)|\xd0\xcf\x11\xe0": _WORKBOOK,
    r"PK\x03\x04": Finding("is a zip archive. Give it a name that ends in .zip."),
    r"\x1f\x8b|BZh|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18": Finding(
        "is compressed. Give it a name that ends as its kind does: in .gz, .bz2, .zst or .lz4."
    ),
    r"\xfd7zXZ|7z\xbc\xaf|Rar!|.{257}ustar": _convert("an xz, 7z, rar or tar file", "Unpack it"),
    r"SQLite format": _convert("an SQLite database", "Pass the table that a query gives"),
    r"\x89HDF|\x93NUMPY|\x80[\x02-\x05]": _convert("an HDF5, NumPy or pickle file"),
    r"\xff\xfe\0\0|\0\0\xfe\xff": _wide("utf-32"),
    r"\xff\xfe|\xfe\xff": _wide("utf-16"),
    r"([^\0]\0){4}": _wide("utf-16-le"),
    r"(\0[^\0]){4}": _wide("utf-16-be"),
    r"[^\n]*\0|.*\0\0\0": _convert("a binary file"),
}
_TEXT = {
    r'\{ *"[^"\n]*" *:.*\}\s*$': _format("JSONLines", "jsonl"),
    r'\[\s*\{\s*"|\{\s*"[^"\n]*"\s*:': _convert("one JSON document", "Save it as JSON Lines"),
    rf"{_NUMBER}([ \t]+\w+:\w+:{_NUMBER})+\s*$": _format("LibFFM", "libffm"),
    rf"{_NUMBER}([ \t]+\w+:{_NUMBER})+\s*(#.*)?$": _format("LibFM", "libfm"),
    rf"{_NUMBER}( [^\s|,]+)* +'?\w*\|\S* +\S": _convert("in Vowpal Wabbit's format"),
    r"(\w+:\S+ +)+\w+:\S+\s*\n(\w+:\S+ +)+\w+:": _convert("made of `slot:value` pairs"),
    r"[^\s,;|:]+(::[^\t\n]*)+\r?\n[^\s,;|:]+::": _convert(
        "delimited by `::`", "Pass pandas.read_csv(path, sep='::', names=[...], engine='python')"
    ),
    r"(?i:<\?xml|<!doctype|<html)": _convert("XML or a web page"),
    r"(?i:(%.*\n\s*)*@relation)": _convert("in Weka's ARFF format"),
    r"version https://git-lfs": Finding("is only a Git LFS pointer. Run `git lfs pull`."),
}
HEAD_BYTES = 1 << 16


def of_bytes(head: bytes) -> Finding | None:
    """What a file is if it is no text, or text in a wide encoding, and what to do about it."""
    text = head[:4096].decode("latin-1")
    if not re.search(r"[\0-\x08\x0e-\x1a]", text):
        return None
    return next((what for start, what in _BINARY.items() if re.match(start, text, re.S)), None)


def of_text(head: str) -> Finding | None:
    """What a text is if it is not delimited, and what to do about it."""
    cells = pa.array([head[:HEAD_BYTES].lstrip("\ufeff \r\n")])
    found = (x for start, x in _TEXT.items() if _cells.share(cells, rf"\A(?m:{start})"))
    return next(found, None)
