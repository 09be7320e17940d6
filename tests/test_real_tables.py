"""Each descent, with defaults alone, on the public tables as they are."""

import functools

import numpy as np
import pytest

import fastgd
from benchmarks import tables
from tests.oracle import Objective
from tests.test_optimum import assert_optimal

pytestmark = [
    pytest.mark.filterwarnings("ignore::fastgd.CollinearityWarning"),
    pytest.mark.usefixtures("data"),
]
PUBLISHED = {
    "steam": 0.10732587922398 / 2,
    "adult": 0.3174489280,
    "letter": 0.8377301203,
    "a9a": 0.3244130441,
}
load = functools.cache(tables.load)


@functools.cache
def minimum(name, loss):
    X, y, keywords = load(name)
    if loss == keywords["loss"] and name in PUBLISHED:
        return PUBLISHED[name]
    if name == "rcv1":
        from scipy import sparse
        from sklearn.linear_model import LogisticRegression

        from benchmarks.formulas import objective

        peer = LogisticRegression(C=10, tol=1e-10, max_iter=1000).fit(sparse.csr_array(X), y)
        return objective(X, y, peer.coef_, peer.intercept_, **keywords)
    return Objective(X, y, loss, keywords["l2"]).minimum()


CASES = [
    *((name, loss) for name, (_, loss) in tables.TABLES.items()),
    *((name, fastgd.Quantile(0.8)) for name in ("steam", "wine", "air")),
    ("housing", fastgd.Huber(50_000.0)),
    ("ex2data1", "hinge"),
    ("ex2data1", "squared_hinge"),
]


@pytest.mark.parametrize(("name", "loss"), CASES, ids=str)
def test_defaults_reach_the_optimum(name, loss, descent):
    X, y, keywords = load(name)
    model = fastgd.fit(X, y, solver=descent, loss=loss, l2=keywords["l2"])
    assert_optimal(model, Objective(X, y, loss, keywords["l2"]), minimum(name, loss))


@pytest.mark.parametrize(
    "name", ["Filip", "Longley", "NoInt1", "Norris", "Pontius", "Wampler1", "Wampler4"]
)
def test_nist_digits(name):
    X, y, certified = tables.nist(name)
    model = fastgd.fit(X, y, fit_intercept=name != "NoInt1")
    weights = np.append(model.intercept, model.coef)[-len(certified) :]
    assert model.status == "converged"
    np.testing.assert_allclose(weights, certified, rtol=1e-7 if name == "Filip" else 1e-12)
