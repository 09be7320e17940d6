"""Whole processes on CSV files, beside a pandas and scikit-learn script and Vowpal Wabbit."""

import importlib.util
import os
import shutil
import subprocess
import sys

import pandas as pd

from fastgd import datasets

from .timing import seconds

SCRIPT = """import sys, pandas
from sklearn.linear_model import SGDRegressor
table = pandas.read_csv(sys.argv[1], sep=sys.argv[2])
target = table.pop("target")
SGDRegressor().fit(table, target)"""


def write(path, millions):
    """Write a CSV of 39 columns, and 250 MB for each million rows."""
    X, y = datasets.steam_like(1_000_000)
    pd.DataFrame(X).add_prefix("V").assign(target=y).round(3).to_csv(path, index=False)
    rows = path.read_bytes().partition(b"\n")[2]
    with path.open("ab") as file:
        for _ in range(millions - 1):
            file.write(rows)
    return path


class Process:
    """A command that remembers its peak memory, in MB."""

    def __init__(self, *arguments):
        self.command, self.peak = [sys.executable, *map(str, arguments)], 0.0

    def __call__(self):
        # A child's peak counts the process that forked it, so a small one stands between.
        wait = "import os, sys; p = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]); "
        wait += "_, code, usage = os.wait4(p, 0); print(usage.ru_maxrss); sys.exit(code > 0)"
        command = [sys.executable, "-S", "-c", wait, *self.command]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=os.environ).stdout
        self.peak = max(self.peak, int(output.split()[-1]) / 1000)

    def seconds(self, runs):
        return min(seconds(self, budget=0, least=1) for _ in range(runs))


def fit(path, *options):
    return Process("-m", "fastgd", "fit", path, *options)


def script(path, delimiter=","):
    return Process("-c", SCRIPT, path, delimiter)


def wabbit(path):
    """Return one pass over the same rows in Vowpal Wabbit's own format, if it is installed."""
    if not importlib.util.find_spec("vowpalwabbit"):
        return None
    converted, form = (
        path.with_suffix(".vw"),
        "{38} | " + " ".join(f"{i}:{{{i}}}" for i in range(38)),
    )
    with path.open() as lines, converted.open("w") as out:
        next(lines)
        for _, line in zip(range(1_000_000), lines, strict=False):
            print(form.format(*line.rstrip().split(",")), file=out)
    shutil.copy(converted, once := path.with_suffix(".once"))
    with converted.open("ab") as out:
        for _ in range(round(path.stat().st_size / 250e6) - 1):
            out.write(once.read_bytes())
    return Process("-m", "vowpalwabbit", "--quiet", "-d", converted)
