"""The options that name the labels."""

import argparse
import functools

import tfctr
from tfctr.features import Target

_FLAGS = {
    "label": ("COLUMN", "a column of two classes to predict; repeat it for several labels"),
    "positive": ("VALUE", "what counts as a click in the --label before it; repeat it for more"),
    "rate": ("COLUMN", "a label that is a share, between 0 and 1"),
    "regression": ("COLUMN", "a label that is any number"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for flag, (metavar, text) in _FLAGS.items():
        tag = functools.partial(lambda flag, value: (flag, value), flag)
        parser.add_argument(
            f"--{flag}", dest="labels", action="append", type=tag, metavar=metavar, help=text
        )


def given(args: argparse.Namespace) -> list[Target | str]:
    """The labels in the order of their flags. The first may come after its `--positive`."""
    flags: list[tuple[str, str]] = args.labels or []
    columns = [(flag, name) for flag, name in flags if flag != "positive"]
    positives: list[list[str]] = [[] for _ in columns]
    seen = 0
    for flag, value in flags:
        seen += flag != "positive"
        if flag == "positive":
            if not columns or columns[owner := max(seen - 1, 0)][0] != "label":
                raise ValueError(f"--positive {value} must follow the --label that holds it.")
            positives[owner].append(value)
    kinds = {"label": str, "rate": tfctr.Rate, "regression": tfctr.Regression}
    return [
        tfctr.Binary(name, positive=values) if values else kinds[flag](name)
        for (flag, name), values in zip(columns, positives, strict=True)
    ]
