"""A loss from the user's own functions."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special

import fastgd
from tests.test_textbook import assert_same, textbook


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


LOGISTIC = fastgd.Loss(lambda p, y: np.logaddexp(0, -y * p), lambda p, y: -y * sigmoid(-y * p))


def test_a_copy_of_logistic_loss(table, descent):
    X, y = table[0], np.sign(table[1] - 2)
    built_in = textbook(X, y, 0.1, 3, solver=descent, loss="logistic")
    assert_same(
        textbook(X, y, 0.1, 3, solver=descent, loss=LOGISTIC), (built_in.coef, built_in.intercept)
    )
    X = X * [1e-3, 1, 1e4, 1, 1] + 50
    model = fastgd.fit(X, y, solver=descent, loss=LOGISTIC)
    assert model.status == "converged" and model.loss is LOGISTIC
    assert model.objective == pytest.approx(
        fastgd.fit(X, y, loss="logistic", tol=1e-12).objective, rel=1e-6
    )


def test_a_loss_that_goes_below_zero(table, random):
    X = sparse.csr_array(table[0])
    y = random.poisson(np.exp(3 + table[0][:, 0] / 2))
    loss = fastgd.Loss(lambda p, y: math.exp(p) - y * p, lambda p, y: math.exp(p) - y)
    model, built_in = fastgd.fit(X, y, loss=loss), fastgd.fit(X, y, loss="poisson", tol=1e-12)
    assert model.status == "converged"
    assert_allclose(model.coef, built_in.coef, atol=1e-4)
    assert model.objective == pytest.approx(built_in.objective + np.mean(y - special.xlogy(y, y)))
    assert model.history.objective[-1] == model.objective < 0


@pytest.mark.parametrize(
    ("value", "derivative", "message"),
    [
        (lambda p, y: (p - y) ** 2, lambda p, y: p - y, "derivative is wrong: at prediction"),
        (lambda p, y: (p - y) ** 2, lambda p, y: 2 * (y - p), "derivative is wrong"),
        (lambda p, y: min((p - y) ** 2, 9.0), lambda p, y: 2 * (p - y), "derivative is wrong"),
        (lambda p, y: abs(p - y), lambda p, y: np.sign(p - y), "jumps"),
        (lambda p, y: p - y, lambda p, y: 1, "no minimum"),
        (
            lambda p, y: special.huber(1, p - y),
            lambda p, y: p - y,
            "value must be a plain function",
        ),
        (lambda p, y: p * p, lambda p: 2 * p, "derivative must be a plain function"),
    ],
)
def test_faulty_losses(table, value, derivative, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fastgd.fit(*table, loss=fastgd.Loss(value, derivative))
