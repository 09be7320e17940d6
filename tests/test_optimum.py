"""Defaults reach the optimum on raw data, and never claim to when they have not."""

import tracemalloc
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets, linear_model, preprocessing

import fastgd
from tests import awkward
from tests.oracle import Objective

pytestmark = pytest.mark.filterwarnings("ignore::fastgd.CollinearityWarning")
DESCENTS = ["batch", "minibatch", "sgd"]
AT_THE_LIMIT_OF_DOUBLES = {946, 2006}  # seeds on which a fit may honestly fail to converge


def assert_optimal(model, objective, minimum):
    nothing = objective.value(np.zeros((objective.outputs, objective.A.shape[1])))
    tol, floor = (1e-3, 1e-9 * nothing) if objective.kinked else (1e-6, 1e-16 * nothing)
    assert model.status == "converged"
    assert objective.of(model) <= minimum * (1 + tol) + floor
    assert model.objective == pytest.approx(objective.of(model), rel=1e-7, abs=floor)


# The later seeds each once gave a false "converged" or a stall.
@pytest.mark.parametrize("seed", [*range(160), 255, 362, 375, 802, 827, 930, 946, 1119, 2006, 2055])
def test_converged_is_never_false(seed):
    X, y, keywords = awkward.problem(seed)
    objective = Objective(X, y, **keywords)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        models = [fastgd.fit(X, y, solver=solver, **keywords) for solver in ["auto", *DESCENTS]]
    if any("separable" in str(warning.message) for warning in caught):
        assert all((model.predict(X) == y).all() for model in models)
        return
    minimum = min(objective.minimum(models[0]), *map(objective.of, models))
    for model in models:
        if model.status == "converged" or seed not in AT_THE_LIMIT_OF_DOUBLES:
            assert_optimal(model, objective, minimum)


def test_an_exact_line(solver):
    X = np.linspace(10, 100, 30)[:, None]
    model = fastgd.fit(X, 2 * X[:, 0] + 5, solver=solver)
    assert model.status == "converged"
    assert_allclose([*model.coef, model.intercept], [2, 5], rtol=1e-11)


def test_units_change_nothing(solver, random):
    X = random.normal(size=(500, 2)) * [1e-4, 1e4] + [1e-3, 1e5]
    y = X @ [1e4, 1e-4] + random.normal(size=500)
    base = fastgd.fit(X, y, solver=solver)
    for columns, unit in [([1e6, 1], 1), ([1, 1e6], 1), ([1, 1], 1e6)]:
        model = fastgd.fit(X * columns, y * unit, solver=solver)
        assert_allclose(model.predict(X * columns) / unit, base.predict(X), rtol=1e-9)
        assert abs(model.epochs - base.epochs) <= 1


@pytest.mark.parametrize("rows", [1000, 200_000])  # the larger is sampled, and the sample misses it
def test_a_flag_set_in_one_row(solver, rows, random):
    X = np.column_stack([random.normal(size=(rows, 12)), np.arange(rows) == 77])
    y = X[:, 0] + 30 * X[:, -1] + random.normal(size=rows)
    least = np.linalg.lstsq(np.column_stack([X, np.ones(rows)]), y)[1][0] / rows / 2
    assert_optimal(fastgd.fit(X, y, solver=solver), Objective(X, y), least)


@pytest.mark.parametrize("size", [1e4, 1e9, 1e15])
def test_an_outlier_in_a_logistic_tail_does_not_pass_for_the_optimum(descent, size, random):
    X = random.normal(size=(500, 3))
    y = X.sum(axis=1) + random.logistic(size=500) > 0
    without = Objective(X[1:], y[1:], "logistic").minimum()
    X[0, 0], y[0] = size, True
    model = fastgd.fit(X, y, solver=descent, loss="logistic")
    assert_optimal(model, Objective(X, y, "logistic"), without * 499 / 500)


def test_a_constant_column_gets_zero(solver, table, random):
    X = np.column_stack([table[0], np.full(200, 0.7)])
    model = fastgd.fit(X, table[1], solver=solver, sample_weight=random.uniform(0.1, 9, 200))
    assert (model.coef[-1], model.status) == (0, "converged")


@pytest.mark.parametrize("loss", ["squared", "huber", "poisson", "logistic"])
def test_weights_drop_and_repeat_rows(descent, loss, table, random):
    X, y = table[0].copy(), np.round(abs(table[1])) % 3
    counts = np.r_[np.zeros(5, int), random.integers(1, 4, 195)]
    X[:5], y[:5] = 1e100, 1e9
    weighted = fastgd.fit(X, y, solver=descent, loss=loss, sample_weight=counts, tol=1e-12)
    repeated = fastgd.fit(X.repeat(counts, 0), y.repeat(counts), loss=loss, tol=1e-12)
    assert weighted.objective == pytest.approx(
        repeated.objective, rel=1e-4 if loss == "huber" else 1e-10
    )
    assert_allclose(weighted.coef, repeated.coef, atol=1e-4)


def test_separable_classes(descent, table):
    X, y = table[0], table[0] @ np.arange(5.0) > 1
    with pytest.warns(fastgd.ConvergenceWarning, match="separable.*l2"):
        model = fastgd.fit(X, y, solver=descent, loss="logistic")
    assert model.status != "converged" and np.isfinite(model.coef).all()
    assert_array_equal(model.predict(X), y)


def test_one_separable_class_of_three(descent):
    X, y = datasets.load_iris(return_X_y=True)
    rest = Objective(X[50:], y[50:], "logistic").minimum()
    model = fastgd.fit(X, y, solver=descent, loss="logistic")
    assert_optimal(model, Objective(X, y, "logistic"), rest * 2 / 3)


@pytest.mark.parametrize("shape", [(300, 20), (60, 900)])
@pytest.mark.parametrize("l2", [0.0, 0.1])
def test_l1_gives_the_same_exact_zeros_as_scikit_learn(descent, shape, l2, random):
    X = random.normal(size=shape) + random.normal(size=(shape[0], 1))
    y = X[:, :4] @ [3, -2, 1, 1] + random.normal(size=len(X))
    peer = linear_model.ElasticNet(0.2 + l2, l1_ratio=0.2 / (0.2 + l2), tol=1e-13, max_iter=10**5)
    model = fastgd.fit(X, y, solver=descent, l1=0.2, l2=l2, tol=1e-11)
    assert model.status == "converged"
    assert_array_equal(model.coef == 0, peer.fit(X, y).coef_ == 0)
    assert_allclose(model.coef, peer.coef_, atol=1e-4)


@pytest.mark.parametrize("wild", [False, True])
@pytest.mark.parametrize("loss", ["squared", "logistic", "hinge"])
def test_more_columns_than_rows(descent, loss, wild, random):
    X = random.normal(size=(40, 200))
    y = X[:, 0] + random.normal(size=40)
    X = (X + 3) * 10.0 ** (wild * random.uniform(-3, 3, 200))
    y = y if loss == "squared" else y > 0
    model = fastgd.fit(X, y, solver=descent, loss=loss, l2=0.01)
    objective = Objective(X, y, loss, 0.01)
    assert_optimal(model, objective, objective.minimum())


def test_thousands_of_columns_need_no_square_matrix(descent, random):
    X = random.normal(size=(3000, 2500)) * 10.0 ** random.uniform(-1, 1, 2500)
    y = X[:, :50].sum(axis=1) + random.normal(size=3000)
    fastgd.fit(X[:300, :200], y[:300], solver=descent, l2=1.0, loss="squared")  # compile first
    tracemalloc.start()
    model = fastgd.fit(X, y, solver=descent, l2=1.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    peer = linear_model.Ridge(3000.0).fit(X, y)
    least = np.mean((peer.predict(X) - y) ** 2) / 2 + peer.coef_ @ peer.coef_ / 2
    assert_optimal(model, Objective(X, y, l2=1.0), least)
    assert peak < 2500**2 * 8 / 2


def test_huber_by_name_takes_its_threshold_from_the_residuals(descent, random):
    X = random.normal(size=(4000, 3))
    y = X @ [100, -50, 20] + 3 * random.normal(size=4000)
    y[:80] += 1e4
    model = fastgd.fit(X, y, solver=descent, loss="huber")
    assert model.loss.delta == pytest.approx(1.345 * 3, rel=0.1)
    assert_allclose(model.coef, [100, -50, 20], atol=0.3)
    objective = Objective(X, y, model.loss)
    assert_optimal(model, objective, objective.minimum())


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_threads_never_change_the_result(descent, loss, random):
    X = random.normal(size=(70_000, 30))
    y = X[:, 0] + random.normal(size=len(X)) > 0
    one, three = (fastgd.fit(X, y, solver=descent, loss=loss, threads=count) for count in (1, 3))
    assert_array_equal(one.coef, three.coef)


def test_auto_says_which_route_it_took(table, random):
    assert fastgd.fit(*table).solver == "normal"
    assert fastgd.fit(*table, l1=0.1).solver == "batch"
    assert fastgd.fit(*table, loss="huber").solver == "batch"
    assert fastgd.fit(random.normal(size=(200, 3000)), table[1], l2=1).solver == "batch"


@pytest.mark.parametrize("wild", [1e6, 1e8, 1e12])
@pytest.mark.parametrize("loss", ["quantile", "huber", fastgd.Huber(1.0)], ids=str)
def test_one_wild_target_does_not_spoil_a_robust_fit(table, loss, wild):
    X, y = table
    y[0] = 1000
    expected = fastgd.fit(X, y, loss=loss, tol=1e-7).coef
    y[0] = wild
    model = fastgd.fit(X, y, loss=loss)
    assert model.status == "converged"
    assert_allclose(model.coef, expected, atol=0.05)


def test_l1_with_too_many_weights_for_a_hessian(descent, random):
    X = random.normal(size=(1500, 2300)) + random.random(2300)
    y = X[:, :50].sum(axis=1) + 3 * random.normal(size=1500)
    peer = linear_model.Lasso(0.03, tol=1e-9, max_iter=10**5).fit(X, y)
    least = np.mean((peer.predict(X) - y) ** 2) / 2 + 0.03 * abs(peer.coef_).sum()
    assert_optimal(fastgd.fit(X, y, solver=descent, l1=0.03), Objective(X, y, l1=0.03), least)


def test_softmax_with_l1_and_too_many_weights_for_a_hessian():
    X, y = datasets.make_classification(1000, 220, n_informative=50, n_classes=10, random_state=0)
    model, objective = (
        fastgd.fit(X, y, loss="logistic", l1=0.01),
        Objective(X, y, "logistic", l1=0.01),
    )
    assert_optimal(model, objective, objective.minimum(model))


def test_thousands_of_correlated_columns(random):
    X = random.normal(size=(2300, 2060)).cumsum(axis=1)
    y = X[:, 500] / 20 + random.normal(size=2300)
    assert_optimal(fastgd.fit(X, y), Objective(X, y), fastgd.fit(X, y, solver="normal").objective)


def test_a_wide_and_ill_conditioned_perfect_fit():
    X, y = datasets.load_diabetes(return_X_y=True, scaled=False)
    X = preprocessing.PolynomialFeatures(4, include_bias=False).fit_transform(X)
    for solver in ("auto", "normal"):
        assert_allclose(fastgd.fit(X, y, solver=solver).predict(X), y, atol=1e-5)
