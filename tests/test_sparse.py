"""Sparse rows give what their dense copies do, and are never made dense."""

import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm

import fastgd
from benchmarks import formulas, tables
from benchmarks.contests import skewed
from tests import awkward
from tests.oracle import Objective
from tests.test_optimum import assert_optimal
from tests.test_real_tables import minimum
from tests.test_textbook import assert_same, textbook

pytestmark = pytest.mark.filterwarnings("ignore::fastgd.CollinearityWarning")


def scattered(random, rows=200, columns=30, density=0.1):
    X = sparse.random_array((rows, columns), density=density, format="csr", random_state=random)
    return X, X @ random.normal(size=columns) + random.normal(size=rows)


@given(
    rows=st.integers(1, 90),
    columns=st.integers(1, 40),
    size=st.sampled_from([1, 1, 3, 32, 100]),
    l2=st.sampled_from([0.0, 0.5, 20.0, 30.0]),  # the last two zero the weights, and flip them
    l1=st.sampled_from([0.0, 0.02]),
    intercept=st.booleans(),
    seed=st.integers(0, 99),
)
def test_steps_equal_dense_ones(rows, columns, size, l2, l1, intercept, seed):
    X, y = scattered(np.random.default_rng(seed), rows, columns, 0.15)
    settings = {
        "solver": "minibatch",
        "batch_size": size,
        "l2": l2,
        "l1": l1,
        "fit_intercept": intercept,
    }
    lazy, dense = (textbook(each, y, 0.05, 3, **settings) for each in (X, X.toarray()))
    assert_same(lazy, (dense.coef, dense.intercept))
    assert_allclose(lazy.history.objective, dense.history.objective, rtol=1e-9)


@pytest.mark.parametrize("seed", range(48))
def test_awkward_problems(seed):
    X, y, keywords = awkward.problem(seed)
    X = X.astype(float)
    X[:, 1::2] *= np.random.default_rng(seed).random(X[:, 1::2].shape) < 0.3
    with warnings.catch_warnings(action="ignore"):
        dense = fastgd.fit(X, y, **keywords)
        models = [fastgd.fit(sparse.csr_array(X), y, solver=s, **keywords) for s in ("auto", "sgd")]
    objective = Objective(X, y, **keywords)
    for model in models:
        if dense.status == "converged":
            assert_optimal(model, objective, objective.minimum(dense))
        else:  # separable
            assert_array_equal(model.predict(sparse.csr_array(X)), y)


@pytest.mark.parametrize("penalty", [{"l2": 1e-3}, {"l1": 1e-3}], ids=str)
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_thousands_of_columns(descent, loss, penalty, random):
    X, y = scattered(random, 600, 2500, 0.004)
    y = y > 0 if loss == "logistic" else y
    dense = fastgd.fit(X.toarray(), y, loss=loss, tol=1e-9, **penalty)
    model = fastgd.fit(X, y, solver=descent, loss=loss, **penalty)
    assert_optimal(model, Objective(X.toarray(), y, loss, **penalty), dense.objective)


def test_a_target_mean_of_500(solver, random):
    X, y = scattered(random)
    X = sparse.hstack([X, 1e9 + random.normal(size=(200, 1))], "csr")  # and a column to centre
    lazy, dense = (fastgd.fit(each, y + 500, solver=solver, tol=1e-14) for each in (X, X.toarray()))
    assert_allclose(lazy.coef, dense.coef, atol=1e-6)
    assert_allclose(lazy.predict(X), dense.predict(X.toarray()), atol=1e-5)


def messy(X):
    """Each entry split in two, each row reversed, and 64-bit indices."""
    order = np.concatenate(
        [np.arange(b - 1, a - 1, -1) for a, b in zip(X.indptr, X.indptr[1:], strict=False)]
    )
    out = sparse.csr_array(
        (np.repeat(X.data[order] / 2, 2), np.repeat(X.indices[order], 2), 2 * X.indptr), X.shape
    )
    out.indices, out.indptr = out.indices.astype(np.int64), out.indptr.astype(np.int64)
    return out


@pytest.mark.parametrize(
    "form",
    [
        messy,
        sparse.csr_matrix,
        sparse.csc_array,
        sparse.coo_array,
        sparse.lil_array,
        sparse.bsr_array,
    ],
)
def test_any_form_equals_the_clean_matrix(form, random):
    X, y = scattered(random, density=0.05)
    assert (np.diff(X.indptr) == 0).any()
    given = form(X)
    before = given.copy()
    assert_array_equal(fastgd.fit(given, y, solver="sgd").coef, fastgd.fit(X, y, solver="sgd").coef)
    assert given.nnz == before.nnz and (given != before).nnz == 0


@pytest.mark.parametrize("index", [-1, 200, 2**30])
@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_an_index_out_of_range(form, index, random):
    X, y = scattered(random)
    model, X = fastgd.fit(X, y), X.asformat(form)
    (X.col if form == "coo" else X.indices)[7] = index
    for use in (lambda: fastgd.fit(X, y), lambda: model.predict(X)):
        with pytest.raises(ValueError, match=f"index {index} is out of range"):
            use()


@pytest.mark.parametrize(
    "keywords", [{}, {"loss": "huber"}, {"solver": "sgd", "learning_rate": 0.01}]
)
def test_a_bad_value_is_named(keywords, random):
    X, y = scattered(random)
    X = X.tolil()
    X[17, 4] = np.nan
    with pytest.raises(ValueError, match="row 17, column 4"):
        fastgd.fit(X, y, **keywords)


def test_memory_follows_rows_plus_columns(descent, random):
    rows, columns = 20_000, 100_000
    X, y = scattered(random, rows, columns, 1e-4)
    fastgd.fit(X, y > 0, solver=descent, loss="logistic", l2=1e-3)  # compile first
    tracemalloc.start()
    model = fastgd.fit(X, y > 0, solver=descent, loss="logistic", l2=1e-3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.status == "converged" and peak < 50 * 8 * (rows + columns)


@pytest.mark.parametrize("name", ["a9a", "rcv1"])
def test_real_tables(name, descent, data):
    X, y, keywords = tables.load(name)
    model = fastgd.fit(sparse.csr_array(X), y, solver=descent, **keywords)
    assert_optimal(model, Objective(X, y, **keywords), minimum(name, "logistic"))


@pytest.mark.parametrize("l2", [0.0, 1e-3])
def test_the_normal_equation_on_few_rows(l2, random):
    X, y = scattered(random, 150, 20_000, 0.002)
    shares = np.arange(150) % 7
    lazy, dense = (
        fastgd.fit(each, y, solver="normal", l2=l2, sample_weight=shares)
        for each in (X, X.toarray())
    )
    assert_allclose(lazy.predict(X)[shares > 0], dense.predict(X)[shares > 0], atol=1e-9)


def test_a_linear_svm_on_text(data):
    X, y = tables.svmlight("rcv1_small.dat")
    peer = svm.SVC(C=10, kernel="linear", tol=1e-6).fit(X, y)
    least = formulas.objective(X, y, peer.coef_.toarray(), peer.intercept_, "hinge", 1e-4)
    model = fastgd.fit(X, y, loss="hinge", l2=1e-4)
    assert model.status == "converged" and model.objective <= least * 1.001


def test_l1_pulls_weights_whose_rows_have_no_curvature():
    X, y = skewed(4000, 10_000, 30)
    model = fastgd.fit(X, y, loss="squared_hinge", l1=2e-4)
    signs = 2.0 * y - 1
    gradient = (
        X.T @ formulas.pointwise("squared_hinge", model.decision_function(X), signs)[1] / len(y)
    )
    assert model.status == "converged" and abs(gradient).max() < 2.001e-4
    used = model.coef != 0
    assert_allclose(gradient[used], -2e-4 * np.sign(model.coef[used]), rtol=1e-2)
