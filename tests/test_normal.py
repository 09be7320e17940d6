"""The normal equation, and collinear columns under every solver."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastgd
from fastgd import reference


@pytest.mark.filterwarnings("ignore::fastgd.CollinearityWarning")
@given(st.integers(1, 200), st.integers(1, 140), st.sampled_from([0.0, 0.1]), st.integers(0, 99))
def test_equals_numpy(rows, columns, l2, seed):
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(rows, columns)) + 5, random.normal(size=rows)
    w, b = reference.normal(X, y, l2)
    model = fastgd.fit(X, y, solver="normal", l2=l2)
    assert model.status == "converged"
    assert_allclose(model.predict(X), X @ w + b, atol=1e-7)


def exact_least_squares(X, y):
    rows = np.vectorize(Fraction, otypes=[object])(np.column_stack([X, np.ones(len(X)), y]))
    system = rows[:, :-1].T @ rows
    for i in range(len(system)):
        system[i] /= system[i, i]
        for j in set(range(len(system))) - {i}:
            system[j] -= system[j, i] * system[i]
    return system[:, -1].astype(float)


@pytest.mark.parametrize(("degree", "offset"), [(1, 1e9), (3, 100), (6, 3), (8, 1)])
def test_has_the_digits_of_exact_arithmetic(degree, offset, random):
    X = (random.random((50, 1)) + offset) ** np.arange(1, degree + 1)
    y = random.normal(size=50)
    model = fastgd.fit(X, y)
    assert_allclose(np.append(model.coef, model.intercept), exact_least_squares(X, y), rtol=1e-11)


@pytest.mark.parametrize("kind", ["years", "fractional years", "dummies"])
def test_collinear_columns(solver, kind, random):
    year = random.integers(1990, 2025, 300) + (kind == "fractional years") * random.random(300)
    frame = pd.DataFrame({"other": random.normal(size=300), "year": year, "since": year - 2000})
    if kind == "dummies":
        frame[["year", "since"]] = np.eye(2)[random.integers(0, 2, 300)]
    y = frame["other"] + 0.5 * frame["since"] + random.normal(size=300)
    with pytest.warns(fastgd.CollinearityWarning, match='Columns "year", "since" are'):
        model = fastgd.fit(frame, y, solver=solver)
    w, b = reference.normal(frame.to_numpy()[:, [0, 2]], y.to_numpy())
    assert model.status == "converged" and abs(model.coef).max() < 2
    assert_allclose(model.predict(frame), frame.to_numpy()[:, [0, 2]] @ w + b, atol=3e-3)
