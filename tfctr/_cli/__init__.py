"""The `tfctr` command: a thin layer over the API."""

import argparse
import os
import re
import sys
import warnings
from collections.abc import Sequence

import tensorflow as tf

import tfctr
from tfctr._cli import _check, _demo, _evaluate, _inspect, _predict, _train
from tfctr.io._files import without_secrets

_COMMANDS = {
    "train": _train,
    "predict": _predict,
    "evaluate": _evaluate,
    "check": _check,
    "inspect": _inspect,
    "demo": _demo,
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="tfctr", description=tfctr.__doc__)
    parser.add_argument("--version", action="version", version=f"tfctr {tfctr.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _print_message(str(message))
            return args.run(args) or 0
    except BrokenPipeError:  # As after `| head`. Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, OSError, ImportError, tfctr.serving.ServingError) as error:
        return _failed(str(error))
    except tf.errors.OpError as error:  # It wraps what a dataset raises, with a traceback.
        if not (
            cause := re.search(r"\b(?:DataError|NoRows|FileNotFoundError): (.*)", error.message)
        ):
            raise
        return _failed(cause[1])
    except KeyboardInterrupt:
        return 130
    return 0


def _failed(message: str) -> int:
    _print_message(message)
    return 1


def _print_message(message: str) -> None:
    print(f"tfctr: {without_secrets(message)}", file=sys.stderr)
