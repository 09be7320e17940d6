"""Races at a set rate: the same epochs and shuffling for fastgd, plain NumPy and scikit-learn."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn import linear_model

import fastgd
from fastgd import datasets, reference

from . import tables

SHAPES = {
    "2888x38": (2888, 38, 200),
    "1Mx8": (1_000_000, 8, 5),
    "1Mx38": (1_000_000, 38, 5),
    "400kx100": (400_000, 100, 5),
    "50kx1000": (50_000, 1000, 5),
    "line": (10, 1, 10_000),
}
DTYPES = ["float64", "float32"]


@functools.lru_cache(maxsize=1)
def table(shape: str, dtype: str, loss: str) -> tuple[Any, Any]:
    if shape == "line":
        X, y = datasets.line()
        return X.astype(dtype), y.astype(dtype)
    rows, columns, _ = SHAPES[shape]
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, columns), np.dtype(dtype).type)
    y = X @ (random.normal(size=columns) / columns**0.5).astype(dtype) + random.normal(size=rows)
    return X, (y > 0 if loss == "logistic" else y).astype(dtype)


class Race(NamedTuple):
    solver: str
    shape: str
    dtype: str = "float64"
    epochs: int = 0  # 0 for the shape's own
    loss: str = "squared"

    def runners(self) -> dict[str, Callable[[], Any]]:
        """Return a whole fit for each contestant."""
        X, y = table(self.shape, self.dtype, self.loss)
        if self.solver == "normal":
            return {
                "fastgd": lambda: fastgd.fit(X, y, solver="normal"),
                "NumPy": lambda: reference.normal(X, y),
                "LinearRegression": lambda: linear_model.LinearRegression().fit(X, y),
                "Ridge": lambda: linear_model.Ridge(1e-12, solver="cholesky").fit(X, y),
            }
        epochs, line = self.epochs or SHAPES[self.shape][2], self.shape == "line"
        rate = (
            0.0005
            if line
            else {"sgd": 0.02, "minibatch": 0.3, "batch": 4}[self.solver] / X.shape[1]
        )
        size, rates = 2 if line else 32, [rate] * epochs
        slope = reference.logistic_slope if self.loss == "logistic" else reference.squared_slope

        def ours() -> Any:
            settings = {"solver": self.solver, "loss": self.loss, "batch_size": size, "tol": None}
            return fastgd.fit(
                X, y, learning_rate=rate, max_epochs=epochs, shuffle=not line, **settings
            )

        def numpy() -> Any:
            orders = None if line else reference.shuffles(len(X), 0)
            if self.solver == "sgd":
                return reference.sgd(X, y, rates, orders, slope=slope)
            if self.solver == "minibatch":
                return reference.minibatch(X, y, rates, size, orders, slope=slope)
            return reference.batch(X, y, rates, slope=slope)

        def scikit() -> Any:
            kind: Any = linear_model.SGDRegressor
            if self.loss == "logistic":
                kind = functools.partial(linear_model.SGDClassifier, "log_loss")
            peer = kind(
                penalty=None, learning_rate="constant", eta0=rate, tol=None, max_iter=epochs
            )
            with warnings.catch_warnings(action="ignore"):
                return peer.set_params(shuffle=not line).fit(X, y)

        peers = {"scikit-learn": scikit} if self.solver == "sgd" else {}
        return {"fastgd": ours, "NumPy": numpy, **peers}


def steam_runners(solver: str) -> dict[str, Callable[[], Any]]:
    """Both libraries' defaults on the steam table."""
    X, y, _ = tables.load("steam")
    return {
        "fastgd": lambda: fastgd.fit(X, y, solver=solver),
        "scikit-learn": lambda: linear_model.SGDRegressor(random_state=0).fit(X, y),
    }
