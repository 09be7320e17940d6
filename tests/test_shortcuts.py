"""Starts and metrics that come from a guess: they save epochs, and never change the optimum."""

import numpy as np
import pytest
from sklearn import linear_model

import fastgd
from benchmarks import contests, formulas, matrix
from tests.oracle import Objective
from tests.test_optimum import assert_optimal


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_wide_ridge_on_nearly_equal_columns(intercept, weighted):
    X, score, random = contests.correlated(120, 3000, 0.999)
    X, y = X + 5 * intercept, score + random.normal(size=120)
    weights = random.integers(4, size=120) if weighted else np.ones(120)
    peer = linear_model.Ridge(1e-3 * weights.sum(), fit_intercept=intercept, solver="svd")
    peer.fit(X, y, weights)
    model = fastgd.fit(X, y, l2=1e-3, fit_intercept=intercept, sample_weight=weights)
    assert model.status == "converged" and model.epochs < 12
    np.testing.assert_allclose(model.coef, peer.coef_, atol=1e-6)


def test_neighbouring_columns_that_move_together():
    X, score, random = contests.correlated(6000, 2100)
    y = score + random.normal(size=6000)
    model = fastgd.fit(X, y, l2=0.01)
    assert model.epochs < 70
    assert_optimal(
        model, Objective(X, y, l2=0.01), fastgd.fit(X, y, l2=0.01, solver="normal").objective
    )


@pytest.mark.parametrize(("rows", "columns", "classes"), [(3000, 700, 2), (3000, 80, 10)])
def test_columns_that_share_a_factor(rows, columns, classes):
    X, y = matrix.rows_of(rows, columns, "logistic", classes)
    model, objective = fastgd.fit(X, y, loss="logistic", l2=1e-3), Objective(X, y, "logistic", 1e-3)
    peer = linear_model.LogisticRegression(C=1e3 / rows, solver="newton-cholesky", tol=1e-9)
    peer.fit(X, y)
    assert model.epochs < 30
    assert_optimal(
        model, objective, formulas.objective(X, y, peer.coef_, peer.intercept_, "logistic", 1e-3)
    )


@pytest.mark.parametrize("trap", ["none", "rare flag", "wild cell", "wild target", "sorted"])
@pytest.mark.parametrize("loss", ["hinge", fastgd.Quantile(0.9)], ids=str)
def test_a_sample_cannot_mislead_a_loss_with_a_kink(random, loss, trap):
    X = random.normal(size=(12_000, 3))
    y = X @ [1, -2, 0.5] + random.standard_t(3, len(X))
    if trap == "rare flag":
        X[:, 2] = np.arange(len(X)) % 4001 == 17
        y += 30 * X[:, 2]
    X[5, 0] *= 1e6 if trap == "wild cell" else 1
    y[5] *= 1e6 if trap == "wild target" else 1
    X, y = (X[y.argsort()], np.sort(y)) if trap == "sorted" else (X, y)
    y = y > 0 if loss == "hinge" else y
    model, objective = fastgd.fit(X, y, loss=loss, l2=1e-6), Objective(X, y, loss, 1e-6)
    assert_optimal(model, objective, objective.minimum(model))
