"""A classic experiment on the steam-volume table, and why its stopping rule misleads.

    python examples/steam.py [zhengqi_train.txt]

The recipe: a column of ones, standard normal starting weights, the *summed* gradient times
5 / (epoch + 100000), batches of 32, and a stop once the MSE changes by under 0.001. A published run
took 147, 129 and 121 epochs, the last ending at MSE 0.192. Without a file, a generated table stands
in.
"""

import sys

import numpy as np

import fastgd
from fastgd import datasets


def recipe(X, y, solver, seed):
    # fastgd steps by the mean gradient, so the rate is multiplied by the rows in a step.
    rows_in_step = {"batch": len(X), "sgd": 1, "minibatch": 32}[solver]
    return fastgd.fit(
        np.column_stack([X, np.ones(len(X))]),
        y,
        solver=solver,
        fit_intercept=False,
        init="random",
        seed=seed,
        learning_rate=fastgd.InverseTime(5 * rows_in_step, 100_000),
        min_delta=0.001 / 2,  # the objective is half the MSE
        tol=None,
    )


def main(path=None):
    X, y = datasets.steam_like()
    if path:
        table = np.loadtxt(path, skiprows=1)
        X, y = table[:, :-1], table[:, -1]
    optimum = 2 * fastgd.fit(X, y, solver="normal").objective
    print(f"The least possible MSE is {optimum:.6f}.\n")
    print(f"{'':10}{'the recipe, 20 random starts':^38}{'the defaults':^28}")
    print(
        f"{'solver':10}{'epochs':>12}{'MSE':>17}{'status':>9}{'epochs':>8}{'MSE':>10}{'status':>10}"
    )
    for solver in ("batch", "sgd", "minibatch"):
        runs = [recipe(X, y, solver, seed) for seed in range(20)]
        epochs, errors = [run.epochs for run in runs], [2 * run.objective for run in runs]
        default = fastgd.fit(X, y, solver=solver)
        print(
            f"{solver:10}{min(epochs):>5} to {max(epochs):>3}"
            f"{min(errors):>8.3f} to {max(errors):.3f}{runs[0].status:>9}"
            f"{default.epochs:>8}{2 * default.objective:>10.6f}{default.status:>10}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
