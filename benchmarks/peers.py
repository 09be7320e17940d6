"""Other libraries' solvers for each objective, and the search for their best settings."""

import contextlib
import math
import multiprocessing
import warnings
from functools import partial

import numpy as np
from scipy import sparse
from sklearn import linear_model, svm

import fastgd

from .contests import contest
from .formulas import objective
from .timing import seconds

TOLERANCES = 10.0 ** -np.arange(0.5, 12.5, 0.5)
EPOCHS = [1, 2, 3, 5, 8, 12, 20, 30, 50, 100, 200, 500, 1000]
PATIENCE = 20.0  # seconds for one fit


def _estimator(kind, knob="tol", **settings):
    def fit(X, y, value):
        peer = kind(**{"max_iter": 100_000, **settings, knob: value}).fit(X, y)
        return peer.coef_, peer.intercept_

    return fit, EPOCHS if knob == "max_iter" else TOLERANCES


def _glum(family, l2, l1):
    import glum

    settings = {"family": family, "alpha": l2 + l1, "l1_ratio": l1 / (l2 + l1)}
    return _estimator(glum.GeneralizedLinearRegressor, "gradient_tol", **settings)


def _averaged(kind, **settings):
    return _estimator(kind, "max_iter", tol=None, average=True, random_state=0, **settings)


def _reweighted_quantile(X, y, tol):
    from statsmodels.regression.quantile_regression import QuantReg

    weights = QuantReg(y, np.column_stack([X, np.ones(len(X))])).fit(0.5, p_tol=tol).params
    return weights[:-1], weights[-1]


def peers(X, classes, loss="squared", l2=0.0, l1=0.0):
    """Return each peer's fit and its settings from loose to tight, likeliest winners first."""
    rows, columns = X.shape
    if sparse.issparse(X) and loss == "logistic":
        kind = partial(
            linear_model.LogisticRegression, C=1 / ((l2 + l1) * rows), l1_ratio=l1 / (l1 + l2)
        )
        found = {solver: _estimator(kind, solver=solver) for solver in ["liblinear", "saga"]}
        if l2:
            found = {
                "lbfgs": _estimator(kind),
                "liblinear, dual": _estimator(kind, solver="liblinear", dual=True),
                **found,
            }
        return found
    if loss == "logistic":
        solvers = ["newton-cholesky"] * (columns < 1000) + ["lbfgs", "newton-cg", "sag", "saga"]
        kind = partial(linear_model.LogisticRegression, C=1 / (l2 * rows))
        found = {solver: _estimator(kind, solver=solver) for solver in solvers}
        if classes == 2 and rows > 10:
            found["glum"] = _glum("binomial", l2, l1)
            found["liblinear"] = _estimator(kind, solver="liblinear", intercept_scaling=100)
        return found
    if loss == "poisson":
        kind = partial(linear_model.PoissonRegressor, alpha=l2)
        found = {solver: _estimator(kind, solver=solver) for solver in ("newton-cholesky", "lbfgs")}
        return {**found, "glum": _glum("poisson", l2, l1)}
    if loss == "hinge":
        settings = {"loss": "hinge", "C": 1 / (l2 * rows), "random_state": 0}
        return {
            "LinearSVC": _estimator(svm.LinearSVC, **settings),
            "SGDClassifier": _averaged(
                linear_model.SGDClassifier, alpha=l2, learning_rate="constant", eta0=0.003
            ),
        }
    if loss == "squared_hinge":
        kind = partial(svm.LinearSVC, C=1 / (l2 * rows), intercept_scaling=100, random_state=0)
        return {"LinearSVC": _estimator(kind, dual=False)}
    if isinstance(loss, fastgd.Huber):
        sgd = _averaged(linear_model.SGDRegressor, loss="huber", epsilon=loss.delta, penalty=None)
        return {
            "HuberRegressor": _estimator(linear_model.HuberRegressor, "max_iter", alpha=0),
            "SGDRegressor": sgd,
        }
    if isinstance(loss, fastgd.Quantile):
        sgd = _averaged(
            linear_model.SGDRegressor, loss="epsilon_insensitive", epsilon=0, penalty=None
        )
        return {"SGDRegressor": sgd, "statsmodels": (_reweighted_quantile, TOLERANCES)}
    if l1:
        kind = partial(linear_model.ElasticNet, alpha=l1 + l2, l1_ratio=l1 / (l1 + l2))
        found = {"ElasticNet": _estimator(kind)}
        if rows > columns:
            found = {"ElasticNet, Gram": _estimator(kind, precompute=True), **found}
        return {**found, "glum": _glum("normal", l2, l1)}
    kind = partial(linear_model.Ridge, alpha=l2 * rows)
    return {f"Ridge {s}": _estimator(kind, solver=s) for s in ("cholesky", "lsqr", "sparse_cg")}


def excess(name, coef, intercept):
    X, y, keywords, minimum, _ = contest(name)
    return objective(X, y, coef, intercept, **keywords) / minimum - 1


def fastest(name):
    """Return the fastest peer to reach the accuracy, and its time at the loosest setting that does.

    A peer is dropped as soon as one of its fits takes longer than the best time so far, with a
    margin for noise.
    """
    X, y, keywords, _, _ = contest(name)
    winner, best = "none", PATIENCE
    for peer, (fit, settings) in peers(X, len(np.unique(y)), **keywords).items():
        receive, send = multiprocessing.Pipe(duplex=False)
        child = multiprocessing.get_context("fork").Process(
            target=_climb, args=(name, fit, settings, send)
        )
        child.start()
        send.close()
        with contextlib.suppress(EOFError):
            while receive.poll(min(1.3 * best + 0.6, PATIENCE)):
                if (taken := receive.recv()) < best:
                    winner, best = peer, taken
        child.kill()
        child.join()
    return winner, best


def _climb(name, fit, settings, send):
    X, y, _, _, tol = contest(name)
    warnings.simplefilter("ignore")
    for setting in settings:
        result = fit(X, y, setting)
        send.send(math.inf)
        if excess(name, *result) <= tol:
            for _ in range(3):
                send.send(seconds(partial(fit, X, y, setting), budget=0.0, least=1))
            return
