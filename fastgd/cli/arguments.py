"""The commands' arguments. Each option has the name of the keyword of ``fit`` that it sets."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

from fastgd.losses import Huber, Quantile
from fastgd.settings import READING, SOLVERS
from fastgd.updates import NAMED

_EXAMPLES = """\
examples:
  fastgd fit train.csv --target price --model house.fgd
  fastgd predict house.fgd new.csv --out predictions.csv
  fastgd evaluate house.fgd test.csv
  fastgd show house.fgd

exit status: 0 for success, 1 for bad input, 2 for bad arguments, 3 if a fit ran out of epochs"""
_FILES = "CSV or the like (compressed too), Parquet, xlsx or svmlight; several, or a folder"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See {self.prog} --help.\n")


def parser() -> argparse.ArgumentParser:
    top = _Parser(
        "fastgd",
        description="Fit linear models to raw tables, with nothing to tune.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    commands = top.add_subparsers(
        dest="command", title="commands", required=True, metavar="COMMAND"
    )
    for name, summary, describe in (
        ("fit", "Fit a model to a table, and report on it.", _fit),
        ("predict", "Write a prediction for each row of a table.", _predict),
        ("evaluate", "Score a model on a table that has the target.", _evaluate),
        ("show", "Describe a saved model.", _show),
        ("compare", "Fit least squares by all four solvers, and compare them.", _compare),
    ):
        command = commands.add_parser(name, help=summary, description=summary)
        describe(command)
        command.add_argument("--json", action="store_true", help="print the result as JSON")
    return top


def keywords(settings: argparse.Namespace, names: tuple[str, ...] = READING) -> dict[str, Any]:
    """Return those of some options that were given."""
    given = {name: getattr(settings, name, None) for name in names}
    return {name: value for name, value in given.items() if value is not None}


def reading(settings: argparse.Namespace) -> dict[str, Any]:
    return keywords(settings) | {"command_line": True}


def _fit(command: argparse.ArgumentParser) -> None:
    command.add_argument("files", nargs="+", type=Path, metavar="FILE", help=_FILES)
    command.add_argument("--model", type=Path, metavar="FILE", help="where to save the model")
    _picture(command, "the loss curve, the fit and the coefficients")
    _columns(command).add_argument("--weight", metavar="COLUMN", help="a weight for each row")
    add = command.add_argument_group("the objective").add_argument
    add(
        "--loss",
        type=_loss,
        help="squared, logistic, poisson, huber, huber:DELTA, quantile, quantile:Q, hinge or "
        "squared_hinge (default: logistic for a text or boolean target, and otherwise squared)",
    )
    add("--l2", type=float, metavar="STRENGTH", help="ridge penalty (default: 0)")
    add("--l1", type=float, metavar="STRENGTH", help="lasso penalty (default: 0)")
    add("--no-intercept", dest="fit_intercept", action="store_const", const=False, help="fit none")
    add = _solving(command).add_argument
    add("--solver", choices=SOLVERS, help="(default: auto, the fastest)")
    add("--update", choices=NAMED, help="the rule for steps at a set rate (default: plain)")
    add(
        "--tol", type=_tol, help="allowed relative excess over the minimum, or none (default: 1e-6)"
    )
    add("--min-delta", type=float, metavar="CHANGE", help="stop once an epoch gains less")
    add("--init", metavar="MODEL", help='a saved model to go on from, or "random"')
    add(
        "--no-shuffle",
        dest="shuffle",
        action="store_const",
        const=False,
        help="keep the rows' order",
    )
    add("--validation", type=Path, metavar="FILE", help="stop once the loss on it stops falling")
    add("--patience", type=int, metavar="N", help="epochs to wait for that (default: 5)")
    add("--device", choices=("cpu", "cuda"), help="where to compute (default: cpu)")
    add("--threads", type=int, metavar="N", help="(default: all cores)")
    add(
        "--progress",
        action=argparse.BooleanOptionalAction,
        help="(default: for long work on a terminal)",
    )
    add = command.add_argument_group("big data").add_argument
    add(
        "--memory",
        metavar="SIZE",
        help="for the data, such as 300MB (default: half of the machine's)",
    )
    add("--checkpoint", type=Path, metavar="FILE", help="lets the same command resume a killed fit")
    add("--scheduler", metavar="ADDRESS", help="of a Dask cluster whose workers can read the files")
    _reading(command)


def _predict(command: argparse.ArgumentParser) -> None:
    _model_and_files(command)
    command.add_argument(
        "--out", type=Path, metavar="FILE", help="a CSV (default: standard output)"
    )
    command.add_argument(
        "--probabilities", "--proba", action="store_true", help="add a column for each class"
    )
    command.add_argument(
        "--memory", metavar="SIZE", help="has no effect: a few MB are read at a time"
    )
    _reading(command)


def _evaluate(command: argparse.ArgumentParser) -> None:
    _model_and_files(command)
    command.add_argument("--target", metavar="COLUMN", help="(default: the model's)")
    _picture(command, "predicted against actual")
    _reading(command)


def _show(command: argparse.ArgumentParser) -> None:
    command.add_argument("model", type=Path, help="a file that fit saved")
    command.add_argument("--all", action="store_true", help="list every coefficient")
    _picture(command, "the loss curve and the coefficients")


def _compare(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", nargs="?", type=Path, help="a table (default: a generated one)")
    add("--test", type=Path, metavar="FILE", help="rows to predict with each solver")
    add("--out", type=Path, default=Path("results"), metavar="FOLDER", help="(default: results)")
    add("--folds", type=int, default=5, metavar="N", help="to cross-validate on, or 0 (default: 5)")
    _columns(command)
    _solving(command)
    _reading(command)


def _model_and_files(command: argparse.ArgumentParser) -> None:
    command.add_argument("model", type=Path, help="a file that fit saved")
    command.add_argument("files", nargs="+", type=Path, metavar="FILE", help=_FILES)


def _picture(command: argparse.ArgumentParser, contents: str) -> None:
    command.add_argument(
        "--plot", type=Path, metavar="FILE", help=f"draw {contents}: PNG, SVG or PDF"
    )


def _columns(command: argparse.ArgumentParser) -> Any:
    group = command.add_argument_group("columns, by name or by position from 0")
    group.add_argument(
        "--target", default="-1", metavar="COLUMN", help="to predict (default: the last)"
    )
    many: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "COLUMN"}
    group.add_argument("--drop", **many, help="to leave out")
    group.add_argument("--text", **many, help="to take as categories, even if they hold numbers")
    return group


def _solving(command: argparse.ArgumentParser) -> Any:
    group = command.add_argument_group("the solver (the defaults reach the optimum)")
    add = group.add_argument
    add(
        "--learning-rate",
        type=_rate,
        metavar="RATE",
        help="run the textbook algorithm at this rate",
    )
    add("--max-epochs", type=int, metavar="N", help="(default: 10,000, or 1,000 at a set rate)")
    add("--batch-size", type=int, metavar="N", help="rows in a mini-batch (default: 32)")
    add("--seed", type=int, metavar="N", help="decides the shuffles (default: 0)")
    return group


def _reading(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group(
        "how a file is written, where it does not show that"
    ).add_argument
    add(
        "--missing",
        nargs="+",
        action="extend",
        metavar="VALUE",
        help="marks of an empty cell, such as -200",
    )
    add("--encoding", metavar="NAME", help="such as cp1252, utf-16 or gbk")
    add("--delimiter", metavar="MARK", help='a character, "tab" or "space"')
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns")
    add("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")
    add("--sheet", metavar="NAME", help="of a workbook (default: the largest)")


def _loss(text: str) -> str | Huber | Quantile:
    name, _, setting = text.partition(":")
    if setting and name in ("huber", "quantile"):
        return (Huber if name == "huber" else Quantile)(float(setting))
    return text


def _rate(text: str) -> float | None:
    return None if text == "auto" else float(text)


def _tol(text: str) -> float | str:
    return text.lower() if text.lower() in ("auto", "none") else float(text)


_loss.__name__, _rate.__name__, _tol.__name__ = "loss", "rate", "tolerance"  # in argparse's errors
