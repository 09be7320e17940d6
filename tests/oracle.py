"""Objectives and their minima, by NumPy and SciPy alone. Nothing here comes from fastgd.

Any weights bound the minimum from above, so a weak oracle can miss a fault but never invent one.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse, special

from benchmarks.formulas import pointwise


@dataclass
class Objective:
    X: np.ndarray
    y: np.ndarray
    loss: object = "squared"
    l2: float = 0.0
    l1: float = 0.0
    sample_weight: object = None
    fit_intercept: bool = True

    def __post_init__(self):
        weights = (
            np.ones(len(self.y)) if self.sample_weight is None else np.asarray(self.sample_weight)
        )
        kept = weights > 0
        self.shares = weights[kept] / weights.sum()
        self.X, self.y = np.asarray(self.X, float)[kept], np.asarray(self.y)[kept]
        self.outputs = 1
        if self.loss in ("logistic", "hinge", "squared_hinge"):
            classes, self.y = np.unique(self.y, return_inverse=True)
            self.outputs = len(classes) if len(classes) > 2 else 1
            self.y = self.y if self.outputs > 1 else 2.0 * self.y - 1
        self.kinked = self.loss in ("hinge", "quantile") or type(self.loss).__name__ == "Quantile"
        self.centre = np.median(self.X, axis=0) * self.fit_intercept
        ones = np.ones((len(self.y), int(self.fit_intercept)))
        self.A = np.hstack([self.X - self.centre, ones])
        self.penalised = np.arange(self.A.shape[1]) < self.X.shape[1]

    def of(self, model):
        """Return the objective at a model's coefficients."""
        return self.value(self.weights_of(model))

    def weights_of(self, model):
        coef = np.atleast_2d(model.coef)
        bias = (model.intercept + coef.astype(np.longdouble) @ self.centre).astype(float)
        return np.column_stack([coef, bias]) if self.fit_intercept else coef

    def value(self, W, width=0.0):
        scores = (self.A.astype(np.longdouble) @ W.T).astype(float)
        w = W[:, self.penalised]
        return self.terms(scores, width)[0] + self.l2 / 2 * (w * w).sum() + self.l1 * abs(w).sum()

    def terms(self, scores, width):
        if self.outputs == 1:
            value, slope, bend = pointwise(self.loss, scores[:, 0], self.y, width)
            return self.shares @ value, (self.shares * slope)[:, None], bend[:, None, None]
        logs, hot = special.log_softmax(scores, axis=1), np.eye(self.outputs)[self.y]
        p = np.exp(logs)
        bend = p[:, :, None] * (np.eye(self.outputs) - p[:, None, :])
        return -self.shares @ (logs * hot).sum(axis=1), self.shares[:, None] * (p - hot), bend

    def minimum(self, *models):
        """Return the least objective found from zero and from each model's coefficients."""
        starts = [np.zeros((self.outputs, self.A.shape[1])), *map(self.weights_of, models)]
        found = []
        with np.errstate(all="ignore"):
            if self.kinked and not self.l2 and (W := self.linear_program()) is not None:
                found.append(self.value(W))
            for W in starts:
                unit = self.value(W)
                for width in unit * 0.1 ** np.arange(8) if self.kinked else [0.0]:
                    W = self.bounded(W, width) if self.l1 else self.newton(W, width)
                    found.append(self.value(W))
        return np.nanmin(found)

    def newton(self, W, width):
        """Damped Newton's method, in an orthonormal basis of the weighted columns."""
        ridge = np.diag(np.sqrt(self.l2) * self.penalised)
        for _ in range(60):
            _, slopes, bends = self.terms(self.A @ W.T, width)
            mean_bend = np.einsum("ikk->i", bends) * self.shares
            stacked = np.vstack(
                [self.A * np.sqrt(mean_bend + 1e-14 * mean_bend.mean())[:, None], ridge]
            )
            if not (np.isfinite(stacked).all() and stacked.any()):
                break
            sizes = np.linalg.norm(stacked, axis=0) + 1e-150
            _, values, vectors = np.linalg.svd(stacked / sizes, full_matrices=False)
            keep = values > 1e-11 * values[0]
            basis = vectors[keep].T / values[keep] / sizes[:, None]
            Z, R = self.A @ basis, ridge @ basis
            hessian = np.einsum("i,ikl,ia,ib->kalb", self.shares, bends, Z, Z, optimize=True)
            hessian = hessian.reshape(len(W) * keep.sum(), -1) + np.kron(np.eye(len(W)), R.T @ R)
            gradient = slopes.T @ Z + (W @ ridge) @ R
            if not np.isfinite(hessian.sum() + gradient.sum()):
                break
            step = (
                np.linalg.lstsq(hessian, gradient.ravel(), rcond=1e-15)[0].reshape(len(W), -1)
                @ basis.T
            )
            now = self.value(W, width)
            lengths = 2.0 ** np.r_[6:-8:-1, -10:-45:-3]
            values = np.nan_to_num([self.value(W - t * step, width) for t in lengths], nan=np.inf)
            if not values.min() < now * (1 - 1e-12):
                break
            W = W - lengths[values.argmin()] * step
        return W

    def bounded(self, W, width):
        """L-BFGS-B on the positive and negative parts of standardised weights."""
        sizes = np.sqrt(self.shares @ self.A**2) + 1e-100
        unit = self.value(W, width) + 1e-300
        sizes = sizes / (np.sqrt(unit) if self.loss == "squared" else 1.0)

        def both(parts):
            parts = parts.reshape(2, *W.shape) / sizes
            V = parts[0] - parts[1]
            value, slopes, _ = self.terms(self.A @ V.T, width)
            gradient = slopes.T @ self.A + self.l2 * V * self.penalised
            value += ((self.l2 / 2 * V * V + self.l1 * parts.sum(axis=0)) * self.penalised).sum()
            pulls = np.stack([gradient, -gradient]) + self.l1 * self.penalised
            return value / unit, (pulls / sizes).ravel() / unit

        start = (np.maximum(np.stack([W, -W]), 0) * sizes).ravel()
        settings = {"maxiter": 500, "ftol": 1e-15, "gtol": 1e-12, "maxcor": 30}
        result = optimize.minimize(
            both,
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=[(0, None)] * len(start),
            options=settings,
        )
        parts = result.x.reshape(2, *W.shape) / sizes
        return parts[0] - parts[1]

    def linear_program(self):
        sizes, unit = abs(self.A).max(axis=0) + 1e-100, abs(self.y).mean() + 1e-100
        below = -pointwise(self.loss, self.y - unit, self.y)[1]
        above = pointwise(self.loss, self.y + unit, self.y)[1]
        eye, A = sparse.eye(len(self.y)), sparse.csr_array(self.A / sizes)
        price = self.l1 * self.penalised / sizes
        costs = np.concatenate([price, price, self.shares * below, self.shares * above])
        result = optimize.linprog(
            costs,
            A_eq=sparse.hstack([A, -A, eye, -eye]),
            b_eq=self.y / unit,
            options={"time_limit": 2},
        )
        if result.x is None:
            return None
        return (result.x[: len(sizes)] - result.x[len(sizes) : 2 * len(sizes)])[None] * unit / sizes
