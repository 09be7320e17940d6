"""Problems on which to compare the time that it takes to reach the optimum."""

import functools

import numpy as np
from scipy import signal, sparse, special
from sklearn import preprocessing

import fastgd

from . import matrix, tables


def correlated(rows, columns, correlation=0.9, useful=None):
    """Return columns of variance 1 that each follow the last, a score, and the generator."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns))
    X[:, 0] /= np.sqrt(1 - correlation**2)
    X = signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], X)
    coef = random.normal(size=columns) * (random.permutation(columns) < (useful or columns))
    score = X @ coef
    return np.ascontiguousarray(X), 2 * score / score.std(), random


def _classes(rows, columns, correlation=0.9, useful=None, **keywords):
    X, score, random = correlated(rows, columns, correlation, useful)
    return X, random.random(rows) < special.expit(score), {"loss": "logistic", **keywords}


def _counts():
    X, score, random = correlated(500_000, 100)
    return X, random.poisson(np.exp(score / 4)).astype(float), {"loss": "poisson", "l2": 1e-4}


def _numbers(rows, columns, correlation=0.9, useful=None, tails=np.inf, **keywords):
    X, score, random = correlated(rows, columns, correlation, useful)
    noise = random.normal(size=rows) if tails == np.inf else random.standard_t(tails, rows)
    return X, score + noise, keywords


@functools.lru_cache(maxsize=1)
def skewed(rows, columns, per_row, spread=1):
    """Return sparse rows whose column frequencies fall as 1 / rank, and two classes.

    With more columns than rows they are like clicks, all ones. Otherwise they are like text, of
    unit length. ``spread`` moves the same non-zeros apart, into so many times the columns.
    """
    random = np.random.default_rng(0)
    draws = per_row * 5 // 4  # some repeat, and are dropped
    ranks = (10 * (columns / 10 + 1) ** random.random((rows, draws), np.float32) - 10).astype(
        np.int32
    )
    ranks = random.permutation(columns).astype(np.int32)[np.minimum(ranks, columns - 1)]
    ranks.sort(axis=1)
    kept = np.diff(ranks, axis=1, prepend=np.int32(-1)) > 0
    kept &= random.random(kept.shape, np.float32) < per_row * rows / kept.sum()
    ends = np.append(0, kept.sum(axis=1).cumsum()).astype(np.int32)
    values = np.ones(ends[-1]) if columns > rows else random.exponential(size=ends[-1])
    X = sparse.csr_array((values, ranks[kept], ends), (rows, columns))
    X = X if columns > rows else sparse.csr_array(preprocessing.normalize(X))
    score = X @ (random.normal(size=columns) * (random.random(columns) < 0.2))
    y = random.random(rows) < special.expit(2 * (score - score.mean()) / score.std())
    return sparse.csr_array((X.data, X.indices * spread, X.indptr), (rows, columns * spread)), y


SKEWED = {"500kx47k": (500_000, 47_000, 75), "1Mx2^20": (1_000_000, 2**20, 39)}


def _sparse(shape, **keywords):
    X, y = skewed(*SKEWED[shape]) if shape in SKEWED else tables.svmlight(shape)
    return X, y, {"loss": "logistic", **keywords}


def _huber():
    """HuberRegressor fits its own scale, so use the threshold at which the two optima agree."""
    from sklearn.linear_model import HuberRegressor

    X, y, _ = _numbers(100_000, 50, tails=2)
    peer = HuberRegressor(alpha=0, tol=1e-9, max_iter=1000).fit(X, y)
    return X, y, {"loss": fastgd.Huber(peer.epsilon * peer.scale_)}


CONTESTS = {
    "logistic 500kx100": lambda: _classes(500_000, 100, l2=1e-4),
    "poisson 500kx100": _counts,
    "softmax letter": lambda: tables.load("letter"),
    "logistic adult": lambda: tables.load("adult"),
    "lasso 100kx200": lambda: _numbers(100_000, 200, useful=20, l1=0.01),
    "elastic net 100kx200": lambda: _numbers(100_000, 200, useful=20, l1=0.01, l2=0.01),
    "huber 100kx50": _huber,
    "quantile 100kx50": lambda: _numbers(100_000, 50, tails=2, loss=fastgd.Quantile(0.5)),
    "hinge 100kx50": lambda: _classes(100_000, 50, loss="hinge", l2=1e-4),
    "logistic 10kx5000": lambda: _classes(10_000, 5000, l2=1e-2),
    "ridge 10kx5000": lambda: _numbers(10_000, 5000, l2=1e-2),
    "ridge 1000x5000": lambda: _numbers(1000, 5000, l2=1e-2),
    "lasso 2000x5000": lambda: _numbers(2000, 5000, useful=50, l1=0.05),
    "ridge 20kx1000, correlation 0.99": lambda: _numbers(20_000, 1000, 0.99, l2=1e-3),
    "ridge 300x20k, correlation 0.999": lambda: _numbers(300, 20_000, 0.999, l2=1e-5),
    "logistic 300x20k, correlation 0.99": lambda: _classes(300, 20_000, 0.99, l2=1e-4),
    "logistic 100x1000, correlation 0.5": lambda: _classes(100, 1000, 0.5, l2=1e-2),
    "lasso 3000x1000": lambda: _numbers(3000, 1000, useful=100, l1=0.01),
    "hinge 500kx47k, sparse": lambda: _sparse("500kx47k", loss="hinge", l2=1e-5),
    "sparse l2 500kx47k": lambda: _sparse("500kx47k", l2=1e-5),
    "sparse l1 500kx47k": lambda: _sparse("500kx47k", l1=1e-5),
    "sparse l2 1Mx2^20": lambda: _sparse("1Mx2^20", l2=1e-5),
    "sparse l1 1Mx2^20": lambda: _sparse("1Mx2^20", l1=1e-5),
    "sparse l2 a9a": lambda: _sparse("a9a", l2=1e-4),
    "sparse l1 a9a": lambda: _sparse("a9a", l1=1e-4),
}


@functools.lru_cache(maxsize=1)
def contest(name):
    """Return X, y, the keywords of the objective, its minimum, and the excess that is allowed."""
    X, y, keywords = (CONTESTS | matrix.OPTIMA)[name]()
    y = np.unique(y, return_inverse=True)[1] if y.dtype == object else y
    tol = {"hinge": 1e-3, "quantile": 1e-3, "sparse": 1e-4}.get(name.split()[0], 1e-6)
    return X, y, keywords, fastgd.fit(X, y, tol=tol / 100, **keywords).objective, tol
