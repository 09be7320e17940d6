import os
import shutil

# Test workers run side by side, so BLAS threads would only fight for the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("NUMBA_ENABLE_CUDASIM", "0" if shutil.which("nvidia-smi") else "1")

import numpy as np
import pytest
from hypothesis import settings

from benchmarks.tables import DATA

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture
def data():
    """The folder of public tables. Where it exists, a missing file fails its test."""
    if not DATA.is_dir():
        pytest.skip("../shared/data is not here")
    return DATA


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def table(random):
    """A small, ordinary regression problem."""
    X = random.normal(size=(200, 5))
    return X, X @ np.arange(5.0) + 2 + random.normal(size=200)


@pytest.fixture(params=["batch", "minibatch", "sgd"])
def descent(request):
    return request.param


@pytest.fixture(params=["batch", "minibatch", "sgd", "normal"])
def solver(request):
    return request.param
