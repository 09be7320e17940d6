"""``fastgd compare``: the four solvers side by side on one table."""

import math
import time
import warnings
from argparse import Namespace
from contextlib import ExitStack
from typing import Any

import numpy as np
import pandas as pd

from fastgd import data, datasets, fitting, options, plots, training
from fastgd.arrays import Floats, is_sparse
from fastgd.cli import arguments, fit, outputs, predict
from fastgd.model import Model
from fastgd.settings import Settings
from fastgd.tables import opening, scoring

SOLVERS = ("batch", "minibatch", "sgd", "normal")


def run(settings: Namespace) -> None:
    test = settings.test or (None if settings.file else _generated(1925, 1))
    picture = settings.out / "loss_curves.png"
    files = {name: settings.out / f"predictions_{name}.csv" for name in SOLVERS if test is not None}
    given = opening.paths(list(filter(None, [settings.file, settings.test])))
    folds = settings.folds and options.whole(settings.folds, "--folds", 2)
    checked = fit.settings_from(settings, loss="squared", memory=2**62)
    table, _ = training.prepared(
        settings.file or _generated(2888, 0), settings.target, None, checked, ExitStack()
    )
    assert table.schema
    X, y, _ = table.source.over_rows(lambda *rows: rows, max)
    rows = None if test is None else scoring.Rows(table.schema, test, arguments.reading(settings))
    settings.out.mkdir(parents=True, exist_ok=True)
    outputs.require_free([picture, *files.values()], given)

    models: dict[str, Model] = {}
    results: list[dict[str, Any]] = []
    for solver in SOLVERS:
        own = checked._replace(
            solver=solver, schedule=None if solver == "normal" else checked.schedule
        )
        held_out = _cross_validated(X, y, own, folds)  # first, so that compiling is not timed
        start = time.perf_counter()
        model = models[solver] = fitting.train(table, None, own)
        figures = {"epochs": model.epochs, "seconds": time.perf_counter() - start}
        errors = {"mse": 2 * model.objective, "cv_mse": held_out}
        results.append({"solver": solver, **figures, **errors, "status": model.status})
    optimum = min(model.objective for model in models.values())
    for result in results:  # next to a perfect fit, a ratio would show only rounding
        result["above_optimum"] = (result["mse"] / 2 - optimum) / max(
            optimum, 1e-20 * np.mean(y * y), 1e-300
        )

    for solver, path in files.items():
        assert rows
        count = predict.write(path, models[solver], rows)
    start = 0.5 * (np.mean(y * y) if settings.learning_rate else np.var(y))
    x = X[:, 0] if X.shape[1] == 1 and not is_sparse(X) else None
    plots.save_comparison(picture, models, x, y, start, optimum)
    if settings.json:
        print(outputs.as_json({"rows": len(y), "features": X.shape[1], "solvers": results}))
        return
    print(table.schema, end="\n\n")
    print(
        "solver     epochs   seconds      training MSE  above optimum  cross-validated MSE  status"
    )
    line = "{solver:<10}{epochs:>7}{seconds:>10.4f}{mse:>18.10g}{above_optimum:>15.1e}"
    line += "{cv_mse:>21.5g}  {status}"
    print(*(line.format(**result) for result in results), sep="\n")
    predictions = "" if test is None else f", and {count} predictions a solver beside it"
    print(f"\nWrote {picture}{predictions}.")


def _cross_validated(X: Any, y: Floats, settings: Settings, folds: int) -> float:
    """Return the MSE of each row under a model of the other folds. Without folds, just compile."""

    def fitted(rows: Any) -> Model:
        with warnings.catch_warnings(action="ignore"):
            return fitting.train(data.from_arrays(X[rows], y[rows], None, settings), None, settings)

    if min(folds, len(y)) < 2:
        fitted(slice(5000))
        return math.nan
    fold, misses = (
        np.random.default_rng(settings.seed).permutation(len(y)) % folds,
        np.empty(len(y)),
    )
    for number in np.unique(fold):
        held = fold == number
        misses[held] = fitted(~held).predict(X[held]) - y[held]
    return float(np.mean(misses**2))


def _generated(rows: int, seed: int) -> pd.DataFrame:
    X, y = datasets.steam_like(rows, seed)
    return pd.DataFrame(X).add_prefix("V").assign(target=y)
