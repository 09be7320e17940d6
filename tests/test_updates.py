"""Update rules and schedules, on dense rows against NumPy and on sparse rows against dense."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastgd
from fastgd import reference
from tests.test_textbook import assert_same, textbook

NAMES = ["plain", "momentum", "nesterov", "adagrad", "rmsprop", "adam"]
OBJECTS = [
    fastgd.Nesterov(0.5),
    fastgd.AdaGrad(0.1),
    fastgd.RMSProp(0, 0.5),
    fastgd.Adam(0, 0.9, 0.1),
]


@pytest.mark.parametrize("update", NAMES + OBJECTS, ids=str)
def test_rules_equal_numpy(update, descent, table):
    schedule = fastgd.Exponential(0.01, 0.9)
    model = textbook(*table, schedule, 12, solver=descent, update=update, l2=0.1, shuffle=False)
    size = {"batch": 200, "minibatch": 32, "sgd": 1}[descent]
    rates = [0.01 * 0.9**epoch for epoch in range(12)]
    assert_same(model, reference.with_rule(*table, rates, size, update, l2=0.1))


def test_threaded_batches_follow_the_rule(random):
    X, y = random.normal(size=(12_000, 300)), random.normal(size=12_000)
    model = textbook(
        X, y, 0.01, 2, solver="minibatch", batch_size=5000, update="adam", shuffle=False
    )
    assert_same(model, reference.with_rule(X, y, [0.01] * 2, 5000, "adam"))


@pytest.mark.parametrize("update", NAMES)
def test_rules_reach_the_optimum_with_l1(update, table):
    best = fastgd.fit(*table, l1=0.3, tol=1e-12)
    rate = fastgd.Exponential(1.0 if update == "adagrad" else 0.05, 0.998)
    model = textbook(*table, rate, 4000, update=update, l1=0.3)
    assert model.coef[0] == best.coef[0] == 0
    assert_allclose(model.coef, best.coef, atol=1e-3)


@pytest.mark.parametrize("update", NAMES)
def test_five_epochs_and_five_more_are_ten(update, table):
    settings = {"solver": "minibatch", "update": update}
    rate = fastgd.InversePower(0.02)
    resumed = textbook(*table, rate, 5, init=textbook(*table, rate, 5, **settings), **settings)
    assert_array_equal(resumed.coef, textbook(*table, rate, 10, **settings).coef)


@pytest.fixture
def rare(random):
    X = sparse.random_array((300, 40), density=0.06, format="csr", random_state=random)
    return X, X @ random.normal(size=40) * 3 + 0.1 * random.normal(size=300)


EXACTLY_LAZY = [
    ("plain", {"l2": 0.05, "l1": 0.003}),
    ("momentum", {"l2": 0.05}),
    ("nesterov", {"l2": 0.05}),
    ("adagrad", {}),
    ("adagrad", {"l1": 0.003}),
    ("rmsprop", {}),
]


@pytest.mark.parametrize("size", [1, 5])
@pytest.mark.parametrize(("update", "penalty"), EXACTLY_LAZY)
def test_lazy_rules_equal_dense_ones(update, penalty, size, rare):
    X, y = rare
    settings = {"solver": "minibatch", "batch_size": size, "update": update, **penalty}
    lazy, dense = (
        textbook(each, y, fastgd.Step(0.01, 2, 0.5), 4, **settings) for each in (X, X.toarray())
    )
    assert_same(lazy, (dense.coef, dense.intercept))
    assert_allclose(lazy.history.objective, dense.history.objective, rtol=1e-9)


@pytest.mark.parametrize("penalty", [{}, {"l2": 0.01}, {"l1": 0.002}], ids=str)
@pytest.mark.parametrize("update", NAMES[1:])
def test_other_lazy_forms_end_as_low(update, penalty, rare):
    X, y = rare
    rate = fastgd.Cosine(0.5 if update == "adagrad" else 0.02, 150)
    settings = {"solver": "minibatch", "batch_size": 8, "update": update, **penalty}
    lazy, dense = (textbook(each, y, rate, 150, **settings) for each in (X, X.toarray()))
    assert lazy.objective <= 1.02 * dense.objective


def test_a_rule_without_a_rate_says_that_it_is_unused(table):
    with pytest.warns(UserWarning, match="set a rate"):
        assert fastgd.fit(*table, solver="sgd", update="adam").status == "converged"


def test_schedules():
    epochs = np.arange(5)
    assert_allclose(fastgd.InverseTime(6, 2)(epochs), [3, 2, 1.5, 1.2, 1])
    assert_allclose(fastgd.InversePower(3600, 2)(epochs), [3600, 900, 400, 225, 144])
    assert_allclose(fastgd.Exponential(16, 0.5)(epochs), [16, 8, 4, 2, 1])
    assert_allclose(fastgd.Step(100, 2)(epochs), [100, 100, 10, 10, 1])
    assert_allclose(fastgd.Cosine(5, 3, final=1)(epochs), [5, 4, 2, 1, 1])


def test_bad_settings(table):
    with pytest.raises(ValueError, match="Step's every"):
        fastgd.Step(0.1, 0)
    with pytest.raises(ValueError, match="Adam's beta2 must be below 1"):
        fastgd.fit(*table, learning_rate=0.1, update=fastgd.Adam(beta2=1))


@pytest.mark.parametrize("update", ["momentum", "nesterov", fastgd.Momentum(0.99)], ids=str)
def test_the_advised_rate_allows_for_momentum(update, descent, rare):
    X, y = rare[0] * 10, rare[1]
    with pytest.raises(fastgd.DivergenceError) as caught:
        textbook(X, y, 10, 200, solver=descent, update=update)
    model = textbook(X, y, caught.value.stable_rate, 200, solver=descent, update=update)
    assert model.objective < np.mean(y * y) / 2
