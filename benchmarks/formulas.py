"""The losses in NumPy, to judge any library's coefficients. Nothing here comes from fastgd."""

import numpy as np
from scipy import special


def pointwise(loss, p, y, width=0.0):
    """Return the value, slope and curvature for each row. ``width`` softens a kink."""
    name, parameter = (
        (loss, 0.5) if isinstance(loss, str) else (type(loss).__name__.lower(), loss[0])
    )
    r = p - y
    if name == "squared":
        return r * r / 2, r, np.ones_like(r)
    if name == "logistic":
        return (
            np.logaddexp(0, -y * p),
            -y * special.expit(-y * p),
            special.expit(p) * special.expit(-p),
        )
    if name == "poisson":
        u = p - np.log(np.where(y > 0, y, 1))
        return np.where(y > 0, y * (np.expm1(u) - u), np.exp(p)), np.exp(p) - y, np.exp(p)
    if name == "huber":
        inside = abs(r) <= parameter
        value = np.where(inside, r * r / 2, parameter * (abs(r) - parameter / 2))
        return value, np.clip(r, -parameter, parameter), inside + 1e-9
    if name == "squared_hinge":
        u = np.maximum(1 - y * p, 0)
        return u * u, -2 * y * u, 2.0 * (u > 0) + 1e-12
    lean = 0.5 - parameter if name == "quantile" else -y / 2
    size = np.hypot(r, width) + 1e-300
    return size / 2 + lean * r, r / size / 2 + lean, (width / size) ** 2 / size / 2


def objective(X, y, coef, intercept, loss="squared", l2=0.0, l1=0.0):
    scores = np.squeeze(X @ np.transpose(coef) + intercept)
    if loss in ("logistic", "hinge", "squared_hinge"):
        y = np.unique(y, return_inverse=True)[1]
        y = y if scores.ndim == 2 else 2.0 * y - 1
    if scores.ndim == 2:
        values = -special.log_softmax(scores, axis=1)[np.arange(len(y)), y]
    else:
        values = pointwise(loss, scores, y)[0]
    return values.mean() + l2 / 2 * np.sum(coef**2) + l1 * np.abs(coef).sum()
