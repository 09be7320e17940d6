"""A loss from the user's own functions."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special

import fastgd
from fastgd.probing import probe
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


def test_a_loss_that_is_barely_negative(table):
    X, y = table[0], table[1] * 1e-6
    model = fastgd.fit(X, y, loss=fastgd.Loss(lambda p, y: p * p / 2 - p * y, lambda p, y: p - y))
    assert model.status == "converged"
    assert_allclose(model.predict(X), fastgd.fit(X, y).predict(X), atol=1e-8)


def huber(p, y):
    return np.where(abs(p - y) < 1, (p - y) ** 2 / 2, abs(p - y) - 0.5)


FAIR = {
    "cross-entropy": (
        lambda p, y: -y * np.log(sigmoid(p)) - (1 - y) * math.log(1 - sigmoid(p) + 1e-15, math.e),
        lambda p, y: special.expit(p) - y,
    ),
    "cancelling": (
        lambda p, y: 1e4 * (math.sqrt(1 + ((p - y) / 100) ** 2) - 1),
        lambda p, y: (p - y) / math.sqrt(1 + ((p - y) / 100) ** 2),
    ),
    "huber": (huber, lambda p, y: np.clip(p - y, -1, 1)),
}


@pytest.mark.parametrize("name", FAIR)
def test_fair_losses_are_accepted(name, table):
    y = {"cross-entropy": 1.0 * (table[1] > 2), "cancelling": table[1], "huber": table[1] * 1e6}[
        name
    ]
    probed = probe(fastgd.Loss(*FAIR[name]), y, None)
    assert probed.loss.convex and not probed.kinked
    assert abs(probed.intercept) < y.std()


def test_a_fault_far_below_the_targets_spread_is_found(table):
    wrong = fastgd.Loss(huber, lambda p, y: 2 * (p - y) if abs(p - y) < 1 else np.sign(p - y))
    with pytest.raises(ValueError, match="derivative is wrong"):
        fastgd.fit(table[0], table[1] * 1e4, loss=wrong)
