"""A set rate gives the plain NumPy loop, step for step."""

import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import fastgd
from benchmarks.formulas import pointwise
from fastgd import reference
from fastgd.kernels.shuffling import shuffle
from fastgd.sources.views import NO_INDICES
from tests.oracle import Objective

LAYOUTS = {
    "row-major": lambda X: X,
    "column-major": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "big-endian": lambda X: X.astype(X.dtype.newbyteorder()),
}


def textbook(X, y, rate, epochs, **keywords):
    return fastgd.fit(X, y, learning_rate=rate, max_epochs=epochs, tol=None, **keywords)


def order(rows, seed, epoch):
    out = np.empty(rows, np.uint32)
    shuffle(out, NO_INDICES, seed, epoch, 0, rows)
    return out


def assert_same(model, fit):
    assert_allclose(np.append(model.coef, model.intercept), np.append(*fit), rtol=1e-9, atol=1e-11)


@given(
    rows=st.integers(1, 150),
    columns=st.integers(1, 41),
    dtype=st.sampled_from(["float64", "float32", "int32"]),
    layout=st.sampled_from(list(LAYOUTS)),
    size=st.sampled_from([1, 1, 2, 3, 5, 32, 70, 1000]),
    epochs=st.sampled_from([1, 2, 5, 30]),
    l2=st.sampled_from([0.0, 0.7]),
    shuffled=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_steps_equal_numpy(rows, columns, dtype, layout, size, epochs, l2, shuffled, seed):
    random = np.random.default_rng(seed)
    X, y = (2 * random.normal(size=(rows, columns))).astype(dtype), random.normal(size=rows)
    schedule = fastgd.InverseTime(0.3 / (columns + 4), 10)
    settings = {"solver": "minibatch", "batch_size": size, "l2": l2, "shuffle": shuffled}
    model = textbook(LAYOUTS[layout](X), y, schedule, epochs, seed=seed, **settings)

    rates, exact = [schedule(epoch) for epoch in range(epochs)], X.astype(float)
    orders = [order(rows, seed, epoch) if shuffled else np.arange(rows) for epoch in range(epochs)]
    assert_same(model, reference.minibatch(exact, y, rates, size, orders, l2))
    if size == 1:
        assert_same(model, reference.sgd(exact, y, rates, orders, l2))
    if size >= rows:
        assert_same(model, reference.batch(exact, y, rates, l2))
    for done in {1, (epochs + 1) // 2, epochs}:
        w, b = reference.minibatch(exact, y, rates[:done], size, orders, l2)
        expected = np.mean((exact @ w + b - y) ** 2) / 2 + l2 / 2 * w @ w
        assert model.history.objective[done - 1] == pytest.approx(expected, rel=1e-9)
    assert (model.epochs, model.status) == (epochs, "max_epochs")


@pytest.mark.parametrize(
    "loss",
    ["logistic", "poisson", "hinge", "squared_hinge", fastgd.Huber(0.5), fastgd.Quantile(0.3)],
)
def test_other_losses_equal_numpy(loss, descent, random):
    X = random.normal(size=(101, 9))
    y = random.poisson(2, 101) + 0.5
    if loss in ("logistic", "hinge", "squared_hinge"):
        y = np.sign(X[:, 0] + random.normal(size=101))
    model = textbook(X, y, 0.01, 3, solver=descent, loss=loss, l2=0.1, shuffle=False)
    size = {"batch": 101, "minibatch": 32, "sgd": 1}[descent]
    expected = reference.minibatch(
        X, y, [0.01] * 3, size, l2=0.1, slope=lambda p, y: pointwise(loss, p, y)[1]
    )
    assert_same(model, expected)
    assert model.objective == pytest.approx(Objective(X, y, loss, 0.1).of(model), rel=1e-12)


@pytest.mark.parametrize("size", [1, 7, 90])
def test_softmax_with_weights_and_l1_equals_numpy(size, random):
    X, y, shares = random.normal(size=(90, 4)), np.arange(90) % 3, random.uniform(0.1, 3, 90)
    settings = {
        "solver": "minibatch",
        "batch_size": size,
        "sample_weight": shares,
        "shuffle": False,
    }
    model = textbook(X, y, 0.1, 2, loss="logistic", l1=0.02, **settings)
    W, b = np.zeros((3, 4)), np.zeros(3)
    for _, first in itertools.product(range(2), range(0, 90, size)):
        rows = slice(first, first + size)
        slopes = special.softmax(X[rows] @ W.T + b, axis=1) - np.eye(3)[y[rows]]
        slopes *= shares[rows, None] / shares.mean() / len(slopes)
        W, b = W - 0.1 * slopes.T @ X[rows], b - 0.1 * slopes.sum(axis=0)
        W = np.sign(W) * np.maximum(abs(W) - 0.1 * 0.02, 0)
    assert_same(model, (W, b))


def test_batch_sizes_on_ten_rows(table):
    X, y = table[0][:10], table[1][:10]

    def fit(**keywords):
        return textbook(X, y, 0.05, 4, shuffle=False, **keywords)

    assert_array_equal(fit(solver="minibatch", batch_size=1).coef, fit(solver="sgd").coef)
    for size in (10, 99):
        assert_array_equal(fit(solver="minibatch", batch_size=size).coef, fit(solver="batch").coef)
    assert_same(fit(solver="minibatch", batch_size=4), reference.minibatch(X, y, [0.05] * 4, 4))


@pytest.mark.parametrize(("size", "columns"), [(1, 60), (32, 60), (5000, 300), (10**6, 300)])
def test_large_tables_equal_numpy_at_any_thread_count(size, columns, random):
    """Large enough for split epochs, a shuffling thread, and threaded batches."""
    rows = 140_000 if size <= 32 else 12_000
    X, y = random.normal(size=(rows, columns)), random.normal(size=rows)
    settings = {"solver": "minibatch", "batch_size": size}
    models = [textbook(X, y, 1e-3, 2, threads=threads, **settings) for threads in (1, 2, 5)]
    for model in models[1:]:
        assert_array_equal(model.coef, models[0].coef)
        assert_array_equal(model.history.objective, models[0].history.objective)
    orders = [order(rows, 0, epoch) for epoch in range(2)]
    assert_same(models[0], reference.minibatch(X, y, [1e-3] * 2, size, orders))
    first = textbook(X, y, 1e-3, 1, **settings)
    assert models[0].history.objective[0] == pytest.approx(first.objective, rel=1e-12)


def test_history_stays_exact_near_a_perfect_fit(table):
    X = table[0]
    y = X @ np.arange(5.0) + 1000
    model = textbook(X, y, 0.2, 120, solver="batch")
    for done in (1, 40, 80, 120):
        w, b = reference.batch(X, y, [0.2] * done)
        expected = np.mean((X @ w + b - y) ** 2) / 2
        assert model.history.objective[done - 1] == pytest.approx(expected, rel=1e-3, abs=0)


def test_shuffles_are_uniform_and_fresh():
    counts = Counter(tuple(order(4, seed, epoch)) for seed in range(40) for epoch in range(120))
    assert set(counts) == set(itertools.permutations(range(4)))
    assert sum((count - 200) ** 2 / 200 for count in counts.values()) < 50  # 23 degrees of freedom


def test_seed_decides_the_result(table):
    a, b, c = (
        textbook(*table, 0.01, 2, solver="sgd", init="random", seed=s).coef for s in (1, 1, 2)
    )
    assert_array_equal(a, b)
    assert not np.allclose(a, c)


def test_starts_from_coefficients_or_a_model(table):
    start = np.arange(5.0)
    assert_same(
        textbook(*table, 0.1, 3, init=start), reference.batch(*table, [0.1] * 3, start=(start, 0))
    )
    resumed = textbook(*table, 0.1, 5, init=textbook(*table, 0.1, 5))
    assert_same(resumed, reference.batch(*table, [0.1] * 10))


def test_any_function_is_a_schedule(table):
    model = textbook(*table, lambda epoch: 0.5**epoch / 4, 4)
    assert_same(model, reference.batch(*table, [1 / 4, 1 / 8, 1 / 16, 1 / 32]))


@pytest.mark.parametrize("epochs", [1, 3, None])
def test_a_wild_rate_raises_and_names_a_stable_one(descent, epochs):
    X = np.linspace(10, 100, 30)[:, None]
    y = 2 * X[:, 0] + 5
    with pytest.raises(fastgd.DivergenceError, match="would be stable") as caught:
        fastgd.fit(X, y, solver=descent, learning_rate=10, max_epochs=epochs)
    assert textbook(X, y, caught.value.stable_rate, 200, solver=descent).objective < 10


def test_slow_divergence_raises(table):
    A = np.column_stack([table[0], np.ones(200)])
    limit = 2 / np.linalg.eigvalsh(A.T @ A / 200)[-1]
    with pytest.raises(fastgd.DivergenceError):
        textbook(*table, 1.01 * limit, 300)
    assert textbook(*table, 0.99 * limit, 1000).objective < 1


def test_converged_means_tol_was_met(table):
    optimum = Objective(*table).minimum()
    model = fastgd.fit(*table, solver="batch", learning_rate=0.1)
    assert model.status == "converged" and model.epochs < 200
    assert model.objective <= optimum * (1 + 1e-6)
    # These steps are tiny from the first, and far from the optimum.
    with pytest.warns(fastgd.ConvergenceWarning, match="tol=1e-06"):
        assert fastgd.fit(*table, solver="sgd", learning_rate=1e-12).status == "max_epochs"


def test_course_exercise(data):
    table = np.loadtxt(data / "ex1data1.txt", delimiter=",")
    model = textbook(table[:, :1], table[:, 1], 0.01, 1500, solver="batch")
    assert_allclose([model.intercept, *model.coef], [-3.63029144, 1.16636235], rtol=1e-8)
