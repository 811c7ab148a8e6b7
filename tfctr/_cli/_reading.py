"""The options that say how a file is read."""

import argparse
import codecs

import tfctr
from tfctr.io._files import Paths
from tfctr.io._open import FORMATS, SourceLike

_SYNONYMS = {
    "tsv": "csv", "json": "jsonl", "ndjson": "jsonl", "feather": "arrow", "libsvm": "libfm",
    "ffm": "libffm",
}  # fmt: skip


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="files, folders or s3:// URIs")
    parser.add_argument("--format", type=format_name, choices=FORMATS, help="default: by the name")
    group = parser.add_argument_group("reading text files")
    group.add_argument(
        "--columns", type=names, metavar="A,B,...", help="the names, if there is no header"
    )
    group.add_argument(
        "--delimiter", type=lambda text: text.replace("\\t", "\t"), help="default: detected"
    )
    group.add_argument("--encoding", type=encoding, help="default: utf-8")
    group.add_argument("--decimal", choices=".,", metavar="MARK", help="default: a point")


def source(args: argparse.Namespace, files: Paths | None = None) -> SourceLike:
    files = files or args.files
    options = {key: getattr(args, key) for key in ("columns", "delimiter", "encoding", "decimal")}
    given = {key: value for key, value in options.items() if value is not None}
    if given and args.format not in (None, "csv"):
        raise ValueError(f"--{next(iter(given))} is for delimited text, not for {args.format}.")
    if given:
        return tfctr.io.CSV(files, **given)
    return FORMATS[args.format][0](files) if args.format else files


def format_name(text: str) -> str:
    name = text.lower().lstrip(".")
    return _SYNONYMS.get(name, name)


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError(name) from None
