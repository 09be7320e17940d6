"""Print the side-by-side tables that the docs quote: python -m benchmarks.report [SECTION...]"""

import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import fastgd

from . import commands, duels, matrix, peers, startup, tables
from .contests import CONTESTS, contest
from .formulas import objective
from .races import DTYPES, SHAPES, Race, steam_runners
from .timing import seconds, show

LARGE = ["1Mx8", "1Mx38", "400kx100", "50kx1000"]


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def against(runners, *names):
    """Return fastgd's time, and how many times longer each peer takes."""
    runners["fastgd"]()
    ours = seconds(runners["fastgd"], 0.5)
    return ours, [seconds(runners[name], 0.5) / ours for name in names]


def race(solver, shapes, *names, **settings):
    title = " ".join([solver, *(f"{key}={value}" for key, value in settings.items())])
    heading(
        title,
        *(f"{dtype}{label}" for dtype in DTYPES for label in ["", *(f" vs {n}" for n in names)]),
    )
    firsts = []
    for shape in shapes:
        cells = []
        for dtype in DTYPES:
            ours, ratios = against(Race(solver, shape, dtype, **settings).runners(), *names)
            cells += [show(ours), *(f"{ratio:.1f}×" for ratio in ratios)]
            firsts.append(ratios[0])
        row(shape.replace("x", "×"), *cells)
    print(f"\nGeometric mean against {names[0]}: {geometric_mean(firsts):.1f}×.")


def squared():
    race("sgd", ["2888x38", *LARGE], "scikit-learn")
    race("sgd", ["line", "2888x38", "1Mx38"], "NumPy")
    race("minibatch", list(SHAPES), "NumPy")
    race("batch", ["line", "2888x38", *LARGE], "NumPy")
    race("batch", LARGE[:3], "NumPy", epochs=200)
    race("normal", ["1Mx38"], "LinearRegression", "Ridge")


def logistic():
    race("sgd", ["2888x38", *LARGE], "scikit-learn", loss="logistic")
    race("batch", LARGE, "NumPy", loss="logistic")


def process():
    heading("new process", "first ever", "later", "scikit-learn", "share")
    for fit in startup.SCRIPTS:
        times = startup.times(fit)
        row(fit, *map(show, times), f"{times[1] / times[2]:.2f}")


def contests(names):
    heading("problem", "fastgd", "its excess", "fastest peer", "its time", "ratio")
    for name in names:
        try:
            X, y, keywords, _, tol = contest(name)
        except FileNotFoundError:
            continue
        fit = partial(fastgd.fit, X, y, tol=tol, **keywords)
        model, (peer, theirs), ours = fit(), peers.fastest(name), seconds(fit)
        excess = max(peers.excess(name, model.coef, model.intercept), 0)
        row(name, show(ours), f"{excess:.0e}", peer, show(theirs), f"{theirs / ours:.1f}×")


def accuracy():
    contests(name for name in CONTESTS if not name.startswith("sparse"))
    if tables.DATA.exists():
        heading("steam", "fastgd, to 1e-6", "vs SGDRegressor()")
        for solver in ("batch", "minibatch", "sgd"):
            ours, [ratio] = against(steam_runners(solver), "scikit-learn")
            row(solver, show(ours), f"{ratio:.1f}×")


def sparse():
    contests(name for name in CONTESTS if name.startswith("sparse"))


def features():
    heading("race", "fastgd", "against", "ratio")
    for name, (make, peer) in duels.DUELS.items():
        try:
            ours, [ratio] = against(make(), "peer")
        except ImportError:
            continue
        row(name, show(ours), peer, f"{ratio:.2f}×")


def files():
    heading("fastgd fit", "time", "peak memory", "vs the script", "vs Vowpal Wabbit")

    def race(title, ours, runs, *rivals):
        ours()
        taken = ours.seconds(runs)
        ratios = [f"{rival.seconds(runs) / taken:.1f}×" if rival else "" for rival in rivals]
        row(title, show(taken), f"{ours.peak:.0f} MB", *ratios)

    if (steam := tables.DATA / "zhengqi_train.txt").exists():
        race("steam", commands.fit(steam), 5, commands.script(steam, "\t"), None)
    with tempfile.TemporaryDirectory() as folder:
        for millions in (1, 10):
            path, size = commands.write(Path(folder, "rows.csv"), millions), f"{250 * millions} MB"
            wabbit, runs = commands.wabbit(path), 7 if millions == 1 else 2
            if millions == 1:
                race(size, commands.fit(path), runs, commands.script(path), wabbit)
            budget = "--memory", "300MB"
            race(f"{size}, in 300MB", commands.fit(path, *budget), runs, None, wabbit)
            race(
                f"{size}, in 300MB, Huber",
                commands.fit(path, *budget, "--loss", "huber:0.5"),
                1,
                None,
                None,
            )


def streams():
    heading("one shuffled pass", "rows", "above the optimum")
    for name in ("housing", "hour", "adult", "letter", "a9a") if tables.DATA.exists() else ():
        X, y, keywords = tables.load(name)
        y = np.unique(y, return_inverse=True)[1] if keywords["loss"] == "logistic" else y
        order = np.random.default_rng(0).permutation(len(y))
        model = fastgd.Stream(**keywords).update(X[order], y[order]).model
        with warnings.catch_warnings(action="ignore"):
            excess = (
                objective(X, y, model.coef, model.intercept, **keywords)
                / fastgd.fit(X, y, **keywords).objective
                - 1
            )
        row(f"{name}, {keywords['loss']}", f"{len(y):,}", f"{max(excess, 0):.2%}")


def dask():
    from . import cluster

    heading("logistic, 2M×50", "rounds", "time", "vs dask-ml")
    rounds, ours, theirs = cluster.race()
    row("two workers", str(rounds), show(ours), f"{theirs / ours:.1f}×")


def optima(*words):
    contests(name for name in matrix.OPTIMA if all(word in name for word in words))


def races(*words):
    heading("race", "fastgd", "against", "ratio")
    for name, (_, peer) in matrix.RACES.items():
        try:
            if all(word in name for word in words):
                ours, [ratio] = against(matrix.runners(name), "peer")
                row(name, show(ours), peer, f"{ratio:.1f}×")
        except ImportError:
            continue


SECTIONS = {
    section.__name__: section
    for section in (
        squared,
        logistic,
        process,
        features,
        accuracy,
        sparse,
        files,
        streams,
        dask,
        optima,
        races,
    )
}

if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        section, *words = name.split(":")
        SECTIONS[section](*words)
