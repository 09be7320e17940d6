"""The ``fastgd`` command: its arguments, and errors as one line."""

import argparse
import codecs
import sys
import warnings
from pathlib import Path

from fastgd.errors import DivergenceError


def main(arguments: list[str] | None = None) -> int:
    settings = _parser().parse_args(arguments)
    try:
        from fastgd.cli.compare import compare

        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            compare(settings)
        for message in dict.fromkeys(str(warning.message) for warning in caught):
            print(f"fastgd: warning: {message}", file=sys.stderr)
    except (ValueError, OSError, DivergenceError) as error:
        print(f"fastgd: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name.replace("utf-8-sig", "utf-8").replace("utf-8", "utf-8-sig")
    except LookupError:
        raise ValueError(name) from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("fastgd", description="Linear models by gradient descent.")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    summary = "Fit least squares by all four solvers, and compare them."
    add = commands.add_parser("compare", help=summary, description=summary).add_argument
    add("file", nargs="?", type=Path, help="a table of numbers (default: a generated one)")
    add("--target", help="the column to predict: a name, or a position from 0 (default: the last)")
    add("--test", type=Path, metavar="FILE", help="rows to predict with each solver")
    add("--out", type=Path, default=Path("results"), metavar="FOLDER", help="(default: results)")
    add(
        "--learning-rate",
        type=float,
        metavar="RATE",
        help="run the textbook algorithm at this rate",
    )
    add("--max-epochs", type=int, metavar="N", help="stop each descent after this many epochs")
    add("--batch-size", type=int, default=32, metavar="N", help="(default: 32)")
    add("--seed", type=int, default=0, metavar="N", help="decides the shuffles (default: 0)")
    add("--encoding", type=encoding, default="utf-8", help="of the files (default: utf-8)")
    add(
        "--decimal", choices=".,", default=".", metavar="MARK", help="the decimal mark (default: .)"
    )
    return parser
