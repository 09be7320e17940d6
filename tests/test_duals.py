"""Hinge and quantile on more weights than a Hessian suits."""

import numpy as np
import pytest
from scipy import sparse

import fastgd
from benchmarks.contests import skewed
from fastgd.solvers import problem as problems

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
    by_smoothing = fastgd.fit(X, y, **keywords)
    monkeypatch.setattr(problems, "LARGEST_HESSIAN", 0)
    model = fastgd.fit(sparse.csr_array(X) if seed % 16 < 8 else X, y, **keywords)
    assert (model.solver, model.status) == ("sgd", "converged")
    assert objective.of(model) <= 1.001 * objective.minimum(by_smoothing)
    assert model.objective == pytest.approx(objective.of(model), rel=1e-6)


@pytest.mark.parametrize("loss", ["hinge", fastgd.Quantile(0.8)])
def test_l1_on_wide_sparse_rows_matches_a_linear_program(loss):
    X, y = skewed(300, 3000, 20)
    y = y if loss == "hinge" else 1e3 * (y + np.random.default_rng(0).normal(size=300)) + 1e6
    objective = Objective(X.toarray(), y, loss, l1=3e-3)
    model = fastgd.fit(X, y, loss=loss, l1=3e-3)
    assert model.status == "converged"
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
