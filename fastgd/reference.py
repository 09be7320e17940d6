"""The four solvers in plain NumPy: the tests' reference, and the benchmarks' baseline.

They compute in the type of ``X``, and return ``(coef, intercept)``.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import product, repeat
from typing import Any

import numpy as np

from fastgd import updates
from fastgd.arrays import Array

Fit = tuple[Array, float]
Slope = Callable[[Any, Any], Any]


def squared_slope(prediction: Any, y: Any) -> Any:
    return prediction - y


def logistic_slope(prediction: Any, y: Any) -> Any:
    """For ``y`` of 0 or 1."""
    return 1 / (1 + np.exp(-prediction)) - y


def shuffles(rows: int, seed: int) -> Iterator[Array]:
    """Yield a fresh order of the rows for each epoch."""
    return map(np.random.default_rng(seed).permutation, repeat(rows))


def batch(
    X: Array,
    y: Array,
    rates: Iterable[float],
    l2: float = 0.0,
    start: Fit | None = None,
    slope: Slope = squared_slope,
) -> Fit:
    """Take one step on all rows for each rate."""
    w, b = _begin(X, start)
    for rate in rates:
        b = _step(X, y, w, b, rate, l2, slope)
    return w, float(b)


def minibatch(
    X: Array,
    y: Array,
    rates: Iterable[float],
    size: int,
    orders: Iterable[Any] | None = None,
    l2: float = 0.0,
    start: Fit | None = None,
    slope: Slope = squared_slope,
) -> Fit:
    """Run an epoch for each rate. Without ``orders``, the rows come in turn."""
    w, b = _begin(X, start)
    for rate, order in zip(rates, orders or repeat(None), strict=False):
        for first in range(0, len(X), size):
            rows = slice(first, first + size) if order is None else order[first : first + size]
            b = _step(X[rows], y[rows], w, b, rate, l2, slope)
    return w, float(b)


def sgd(
    X: Array,
    y: Array,
    rates: Iterable[float],
    orders: Iterable[Any] | None = None,
    l2: float = 0.0,
    start: Fit | None = None,
    slope: Slope = squared_slope,
) -> Fit:
    """Run an epoch of one step a row for each rate."""
    w, b = _begin(X, start)
    for rate, order in zip(rates, orders or repeat(range(len(X))), strict=False):
        for row in order:
            x = X[row]
            move = rate * slope(x @ w + b, y[row])
            if l2:
                w *= 1 - rate * l2
            w -= move * x
            b -= move
    return w, float(b)


def with_rule(
    X: Array, y: Array, rates: Iterable[float], size: int, update: Any, l2: float = 0.0
) -> Fit:
    """Like ``minibatch`` with the rows in turn, by an update rule as PyTorch defines it."""
    rule = updates.NAMED.get(update, update) if isinstance(update, str) else update
    A, penalised = np.column_stack([X, np.ones(len(X))]), np.arange(X.shape[1] + 1) < X.shape[1]
    w, mean, square = np.zeros((3, A.shape[1]))
    for count, (rate, first) in enumerate(product(rates, range(0, len(X), size)), 1):
        rows = slice(first, first + size)
        step = gradient = (A[rows] @ w - y[rows]) @ A[rows] / len(A[rows]) + l2 * penalised * w
        if isinstance(rule, updates.Momentum | updates.Nesterov):
            mean = rule.beta * mean + gradient
            step = mean if isinstance(rule, updates.Momentum) else gradient + rule.beta * mean
        elif isinstance(rule, updates.AdaGrad):
            square = square + gradient**2
            step = gradient / (np.sqrt(square) + rule.eps)
        elif isinstance(rule, updates.RMSProp):
            square = rule.alpha * square + (1 - rule.alpha) * gradient**2
            step = gradient / (np.sqrt(square) + rule.eps)
        elif isinstance(rule, updates.Adam):
            mean = rule.beta1 * mean + (1 - rule.beta1) * gradient
            square = rule.beta2 * square + (1 - rule.beta2) * gradient**2
            step = (
                mean
                / (1 - rule.beta1**count)
                / (np.sqrt(square / (1 - rule.beta2**count)) + rule.eps)
            )
        w = w - rate * step
    return w[:-1], float(w[-1])


def normal(X: Array, y: Array, l2: float = 0.0) -> Fit:
    """Solve the normal equation of the centred data. If it is singular, take the least solution."""
    means = X.mean(axis=0)
    centred = X - means
    gram = centred.T @ centred / len(X) + l2 * np.eye(X.shape[1])
    w = np.linalg.lstsq(gram, centred.T @ (y - y.mean()) / len(X))[0]
    return w, float(y.mean() - means @ w)


def _begin(X: Array, start: Fit | None) -> Fit:
    w, b = start or (np.zeros(X.shape[1]), 0.0)
    return np.array(w, X.dtype), float(b)


def _step(X: Array, y: Array, w: Array, b: float, rate: float, l2: float, slope: Slope) -> float:
    """Change ``w`` in place, and return the new intercept."""
    slopes = slope(X @ w + b, y)
    if l2:
        w *= 1 - rate * l2
    w -= rate / len(X) * (slopes @ X)
    return b - rate / len(X) * slopes.sum()
