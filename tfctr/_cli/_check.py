"""Compare the rows of a file with an export's training rows. Exit with 3 if they have drifted."""

import argparse

from tfctr._cli import _exports, _reading

DRIFTED = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("export", metavar="EXPORT", help=_exports.HELP)
    _reading.add_arguments(parser)
    add = parser.add_argument
    add("--ignore", action="append", default=[], metavar="FIELD", help="let this field drift")
    add("--plot", metavar="FILE.png", help="draw the result too")


def run(args: argparse.Namespace) -> int:
    drift = _exports.predictor(args.export).check(_reading.source(args))
    if unknown := set(args.ignore) - drift.unseen.keys():
        raise ValueError(f"--ignore {min(unknown)} is none of the fields {[*drift.unseen]}.")
    print(drift)
    if args.plot:
        drift.plot().savefig(args.plot)
    return DRIFTED if set(drift.drifted) - set(args.ignore) else 0
