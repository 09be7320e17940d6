"""A line through ten points, by four methods.

    python examples/line.py [folder for the plots]

x = 0..9 and y = 0.5 x + 1 plus uniform noise. Each descent takes 10,000 steps of the *summed*
gradient times 0.0005, with the rows in turn.
"""

import sys
import time
from pathlib import Path

import fastgd
from fastgd import datasets, plots

STEPS, RATE = 10_000, 0.0005


def fit(X, y, solver):
    if solver == "normal":
        return fastgd.fit(X, y, solver=solver)
    rows_in_step = {"batch": len(X), "minibatch": 2, "sgd": 1}[solver]
    return fastgd.fit(
        X,
        y,
        solver=solver,
        batch_size=rows_in_step,
        learning_rate=RATE * rows_in_step,  # fastgd steps by the mean gradient
        max_epochs=STEPS * rows_in_step // len(X),
        shuffle=False,
        tol=None,
    )


def main(folder="results"):
    X, y = datasets.line()
    Path(folder).mkdir(parents=True, exist_ok=True)
    start, optimum = (y @ y) / len(y) / 2, fit(X, y, "normal").objective
    print(f"{'solver':10}{'slope':>10}{'intercept':>11}{'ms':>8}{'loss':>11}")
    for solver in ("batch", "minibatch", "sgd", "normal"):
        fit(X, y, solver)  # so that compiling is not timed
        began = time.perf_counter()
        model = fit(X, y, solver)
        ms = 1000 * (time.perf_counter() - began)
        print(
            f"{solver:10}{model.coef[0]:>10.6f}{model.intercept:>11.6f}{ms:>8.2f}{model.objective:>11.7f}"
        )
        plots.save_comparison(
            Path(folder, f"line_{solver}.png"), {solver: model}, X, y, start, optimum
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
