"""Hinge and quantile through the dual problem."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm

import fastgd
from benchmarks import formulas
from benchmarks.contests import skewed
from fastgd.solvers import duals

from . import awkward
from .oracle import Objective

SEEDS = [seed for seed in range(96) if awkward.LOSSES[seed % 8] in ("hinge", "quantile")]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", SEEDS)
def test_awkward_problems_reach_the_optimum(seed, monkeypatch):
    X, y, keywords = awkward.problem(seed)
    if not keywords["l1"]:
        keywords["l2"] = keywords["l2"] or 1e-3
    objective = Objective(X, y, **keywords)
    by_smoothing = fastgd.fit(X, y, solver="batch", **keywords)
    monkeypatch.setattr(duals, "LARGEST_HESSIAN", 0)
    monkeypatch.setattr(duals, "_SMOOTHING_FIRST", 0)
    model = fastgd.fit(sparse.csr_array(X) if seed % 16 < 8 else X, y, **keywords)
    assert model.status == "converged"
    assert objective.of(model) <= 1.001 * objective.minimum(by_smoothing)
    assert model.objective == pytest.approx(objective.of(model), rel=1e-6)


@pytest.mark.parametrize("loss", ["hinge", fastgd.Quantile(0.8)])
def test_l1_on_wide_sparse_rows_matches_a_linear_program(loss, monkeypatch):
    monkeypatch.setattr(duals, "_SMOOTHING_FIRST", 0)
    X, y = skewed(300, 3000, 20)
    y = y if loss == "hinge" else 1e3 * (y + np.random.default_rng(0).normal(size=300)) + 1e6
    objective = Objective(X.toarray(), y, loss, l1=3e-3)
    model = fastgd.fit(X, y, loss=loss, l1=3e-3)
    assert (model.solver, model.status) == ("sgd", "converged")
    assert objective.of(model) == pytest.approx(objective.value(objective.linear_program()), 1e-3)
    assert np.count_nonzero(model.coef) < 400


def test_weights_equal_repeats_and_the_history_never_rises():
    X, y = skewed(400, 3000, 20)
    counts = np.random.default_rng(0).integers(3, size=400)
    repeats = np.repeat(np.arange(400), counts)
    weighted = fastgd.fit(X, y, loss="hinge", l2=1e-3, sample_weight=counts)
    repeated = fastgd.fit(X[repeats], y[repeats], loss="hinge", l2=1e-3)
    assert weighted.objective == pytest.approx(repeated.objective, 1e-3)
    assert weighted.epochs < 200 and (np.diff(weighted.history.objective) <= 0).all()


@pytest.mark.parametrize("keywords", [{}, {"shuffle": False}, {"tol": 1e-7}], ids=str)
def test_sorted_classes_match_libsvm(random, keywords):
    X = random.normal(size=(600, 20)) + 50
    y = X[:, 0] + random.normal(size=600) > 50
    X, y = X[y.argsort()], np.sort(y)
    peer = svm.SVC(kernel="linear", C=1 / 6, tol=1e-8).fit(X - 50, y)
    least = formulas.objective(X - 50, y, peer.coef_, peer.intercept_, "hinge", 0.01)
    model = fastgd.fit(X, y, loss="hinge", l2=0.01, **keywords)
    assert model.status == "converged" and (model.solver == "sgd" or "tol" in keywords)
    assert Objective(X, y, "hinge", 0.01).of(model) <= least * (1 + keywords.get("tol", 1e-3))


def test_auto_keeps_to_full_batch_when_epochs_are_watched_or_resumed(tmp_path):
    X, y = skewed(300, 3000, 20)
    free = fastgd.fit(X, y, loss="hinge", l2=0.01)
    assert free.solver == "sgd"
    rules = {"min_delta": 1e-6, "validation": (X, y), "tol": None, "max_epochs": 1000, "init": free}
    for name, value in (rules | {"checkpoint": tmp_path / "checkpoint"}).items():
        model = fastgd.fit(X, y, loss="hinge", l2=0.01, **{name: value})
        assert model.solver == "batch" and (model.predict(X) == free.predict(X)).mean() > 0.9


@pytest.mark.parametrize("tol", ["auto", 1e-6])
def test_few_non_zero_weights_take_few_epochs(tol):
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 300))
    y = X[:, :5].sum(axis=1) + random.normal(size=60)
    y[0] = 1e4
    model = fastgd.fit(X, y, loss="quantile", l1=0.05, tol=tol)
    assert model.status == "converged" and model.epochs < 150
