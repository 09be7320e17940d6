"""Every loss, compiled, against its formula in NumPy."""

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose

from benchmarks.formulas import pointwise
from fastgd import elementary, losses
from fastgd.kernels.tiles import curvature, derivative, value

SMOOTH = {
    "squared": losses.Squared(),
    "logistic": losses.Logistic(),
    "poisson": losses.Poisson(),
    "squared_hinge": losses.SquaredHinge(),
    losses.Huber(0.7): losses.Huber(0.7),
}
KINKED = {"hinge": losses.Hinge(), losses.Quantile(0.2): losses.Quantile(0.2)}


@njit
def compiled(loss, predictions, targets):
    out = np.empty((3, len(targets)))
    for i, (p, y) in enumerate(zip(predictions, targets)):  # noqa: B905  (Numba has no strict)
        out[:, i] = value(loss, p, y), derivative(loss, p, y), curvature(loss, p, y)
    return out


def points(name, random):
    predictions = random.normal(size=500) * random.choice([0.01, 1, 30], 500)
    return predictions, random.poisson(1, 500) * 1.0 if name == "poisson" else random.choice(
        [-1.0, 1.0], 500
    )


@pytest.mark.parametrize("name", SMOOTH, ids=str)
def test_smooth_losses(name, random):
    p, y = points(name, random)
    ours, theirs = compiled(SMOOTH[name], p, y), pointwise(name, p, y)
    assert_allclose(ours[:2], theirs[:2], rtol=1e-10)
    assert_allclose(ours[2], theirs[2], rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("name", KINKED, ids=str)
def test_smoothing_stays_just_below_a_kink(name, random):
    p, y = points(name, random)
    rounded = KINKED[name].smoothed(0.5)
    gap = pointwise(name, p, y)[0] - compiled(rounded, p, y)[0]
    assert gap.min() > -1e-12 and gap.max() <= 0.25 + 1e-12
    numerical = (compiled(rounded, p + 1e-7, y) - compiled(rounded, p - 1e-7, y)) / 2e-7
    assert_allclose(compiled(rounded, p, y)[1:], numerical[:2], atol=1e-6)


def test_exp_and_log_are_good_to_two_units(random):
    exp, log = njit(lambda x: elementary.exp(x)), njit(lambda x, s: elementary.log(x, s))
    x = np.r_[random.uniform(-708, 709, 2000), random.normal(size=2000), 0]
    assert_allclose([exp(each) for each in x], np.exp(x), rtol=4.5e-16)
    assert_allclose([log(each, 0.0) for each in np.exp(x)], np.log(np.exp(x)), rtol=4.5e-16)
    assert_allclose(
        [log(1.0, each) for each in np.exp(-abs(x))], np.log1p(np.exp(-abs(x))), rtol=4.5e-16
    )
    assert (exp(-1e300), exp(1e300)) == (0, np.inf) and np.isnan(exp(np.nan))
