"""Print the side-by-side tables that the docs quote: python -m benchmarks.report [SECTION...]"""

import sys
from functools import partial
from statistics import geometric_mean

import fastgd

from . import duels, peers, startup, tables
from .contests import CONTESTS, contest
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


SECTIONS = {
    section.__name__: section
    for section in (squared, logistic, process, features, accuracy, sparse)
}

if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        SECTIONS[name]()
