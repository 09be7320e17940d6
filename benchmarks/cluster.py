"""Logistic regression on two Dask workers, beside dask-ml."""

import warnings
from unittest import mock

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

import fastgd
from fastgd.sources.cluster import Cluster

from .timing import seconds


def race():
    """Return fastgd's rounds and seconds, and the seconds of dask-ml's fastest accurate fit."""
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        random, lazy = np.random.default_rng(0), da.random.default_rng(0)
        X = lazy.normal(size=(2_000_000, 50), chunks=(250_000, 50))
        X = X @ (np.eye(50) + 0.3 * random.normal(size=(50, 50)))
        y = lazy.logistic(size=2_000_000, chunks=250_000) + X @ random.normal(0, 0.15, 50) > 0.5
        X, y = client.persist([X, y.astype(float)])
        wait([X, y])
        with mock.patch.object(Cluster, "fold", autospec=True, side_effect=Cluster.fold) as fold:
            model = fastgd.fit(X, y, loss="logistic")
        ours = seconds(lambda: fastgd.fit(X, y, loss="logistic"), 3)
        return fold.call_count, ours, _dask_ml(X, y, model.objective)


def _dask_ml(X, y, minimum):
    """Newton's method is its fastest solver here: L-BFGS takes over ten times as long."""
    from dask_ml.linear_model import LogisticRegression

    for tol in 10.0 ** -np.arange(0, 8, 0.5):
        with warnings.catch_warnings(action="ignore"):
            peer = LogisticRegression(solver="newton", tol=tol).fit(X, y)
            scores = X @ peer.coef_ + peer.intercept_
            if (da.logaddexp(0, scores) - y * scores).mean().compute() <= minimum * (1 + 1e-6):
                return seconds(lambda peer=peer: peer.fit(X, y), 8)
    return np.inf
