"""``fastgd compare``: the four solvers side by side on one table."""

import time
import warnings
from argparse import Namespace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import fastgd
from fastgd import datasets, inputs, plots
from fastgd.arrays import Floats
from fastgd.tables.reading import read_numbers

SOLVERS = ("batch", "minibatch", "sgd", "normal")


def compare(settings: Namespace) -> None:
    features, target, test = _tables(settings)
    X, y = np.ascontiguousarray(features, np.float64), target.to_numpy(np.float64)
    picture = settings.out / "loss_curves.png"
    files = {name: settings.out / f"predictions_{name}.csv" for name in SOLVERS if test is not None}
    for output in [picture, *files.values()]:
        for given in filter(None, [settings.file, settings.test]):
            if output.exists() and output.samefile(given):
                raise ValueError(f"{given} would be overwritten. Choose another --out.")
    settings.out.mkdir(parents=True, exist_ok=True)

    print(f'{len(X)} rows, {X.shape[1]} features, target "{target.name}"', flush=True)
    table = pd.DataFrame(X, columns=features.columns, copy=False)
    fits = {solver: _timed_fit(table, y, solver, settings) for solver in SOLVERS}
    models = {solver: model for solver, (model, _) in fits.items()}
    optimum = min(model.objective for model in models.values())
    # Next to a perfect fit, a ratio would show only rounding.
    scale = max(optimum, 1e-20 * float(y @ y) / len(y), 1e-300)
    print("\nsolver     epochs   seconds      training MSE  above optimum  status")
    for solver, (model, seconds) in fits.items():
        figures = f"{model.epochs:>7}{seconds:>10.4f}{2 * model.objective:>18.10g}"
        print(f"{solver:<10}{figures}{(model.objective - optimum) / scale:>15.1e}  {model.status}")

    for solver, path in files.items():
        pd.Series(models[solver].predict(test), name="prediction").to_csv(path, index=False)
    start = 0.5 * (np.mean(y * y) if settings.learning_rate else np.var(y))
    labels = str(features.columns[0]), str(target.name)
    plots.save_comparison(picture, models, X, y, start, optimum, labels)
    predictions = "" if test is None else f", and {len(test)} predictions a solver beside it"
    print(f"\nWrote {picture}{predictions}.")


def _timed_fit(
    X: pd.DataFrame, y: Floats, solver: str, settings: Namespace
) -> tuple[fastgd.Model, float]:
    fit = partial(fastgd.fit, solver=solver, batch_size=settings.batch_size, seed=settings.seed)
    if solver != "normal" and settings.learning_rate is not None:
        fit = partial(fit, learning_rate=settings.learning_rate)
    with warnings.catch_warnings(action="ignore"):  # so that compiling is not timed
        fit(X[:5000], y[:5000], max_epochs=settings.max_epochs)
    start = time.perf_counter()
    return fit(X, y, max_epochs=settings.max_epochs), time.perf_counter() - start


def _tables(settings: Namespace) -> tuple[pd.DataFrame, pd.Series, Floats | None]:
    """Return the features, the target, and any rows to predict."""
    read = partial(read_numbers, encoding=settings.encoding, decimal=settings.decimal)
    train = read(settings.file) if settings.file else _generated(2888, 0)
    target = _target(train, settings.target, settings.file or "The generated table")
    features = train.drop(columns=target)
    if settings.file and not settings.test:
        return features, train[target], None
    test = (
        read(settings.test, wanted=list(features.columns)) if settings.test else _generated(1925, 1)
    )
    if all(name.isdigit() for name in test.columns) and test.shape[1] == features.shape[1]:
        test.columns = features.columns  # no header: the features, in order
    names = list(features.columns)
    return features, train[target], inputs.matching(test, names, len(names), str(settings.test))[0]


def _target(table: pd.DataFrame, wanted: str | None, path: Path | str) -> str:
    names = list(table.columns)
    if len(names) < 2:
        raise ValueError(f"{path} has only one column. It needs a target and at least one feature.")
    if wanted in names:
        return str(wanted)
    try:
        return names[int(wanted or -1)]
    except (ValueError, IndexError):
        listed = ", ".join(names if len(names) <= 12 else [*names[:8], "...", *names[-3:]])
        raise ValueError(f'{path} has no column "{wanted}". Its columns are {listed}.') from None


def _generated(rows: int, seed: int) -> pd.DataFrame:
    X, y = datasets.steam_like(rows, seed)
    return pd.DataFrame(X).add_prefix("V").assign(target=y)
