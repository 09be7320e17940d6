"""A new process that imports a library and fits 2888×38."""

import os
import subprocess
import sys
import tempfile

from .timing import seconds

_DATA = "import numpy; X = numpy.random.default_rng(0).normal(size=(2888, 38)); y = X[:, 0] ** 3"
SCRIPTS = {
    "default": ("fastgd.fit(X, y)", "linear_model.LinearRegression().fit(X, y)"),
    "sgd": ("fastgd.fit(X, y, solver='sgd')", "linear_model.SGDRegressor().fit(X, y)"),
}


def _runner(code, **environment):
    command = [sys.executable, "-P", "-c", f"{_DATA}; {code}"]
    return lambda: subprocess.run(command, check=True, env={**os.environ, **environment})


def times(fit):
    """Return the seconds for fastgd the first time ever and after that, and for scikit-learn."""
    ours, theirs = SCRIPTS[fit]
    with tempfile.TemporaryDirectory() as cache:
        run = _runner(f"import fastgd; {ours}", NUMBA_CACHE_DIR=cache)
        first, later = seconds(run, budget=0, least=1), seconds(run, budget=3)
    return first, later, seconds(_runner(f"from sklearn import linear_model; {theirs}"), budget=3)
