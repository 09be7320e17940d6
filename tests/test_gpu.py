"""The GPU against the CPU: on a card if there is one, and otherwise under Numba's simulator."""

import importlib.util
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastgd
from fastgd.updates import NAMED
from tests.test_stream import LOSSES, raw

try:
    from fastgd.gpu import arrays, compiling, kernels, source
except ImportError as error:
    pytest.skip(str(error), allow_module_level=True)

needs_card = pytest.mark.skipif(arrays.IS_SIMULATED, reason="there is no GPU")


class Simulated(np.ndarray):
    """Stands for a CuPy array."""

    __cuda_array_interface__ = None


def there(array):
    return np.asarray(array).view(Simulated) if arrays.IS_SIMULATED else arrays.xp.asarray(array)


def assert_same_steps(X, y, **keywords):
    keywords = {"max_epochs": 2, "tol": None, "batch_size": 9} | keywords
    model, expected = (fastgd.fit(X, y, device=device, **keywords) for device in ("cuda", "cpu"))
    assert_allclose(model.coef, expected.coef, rtol=1e-8, atol=1e-11)
    assert_allclose(model.history.objective, expected.history.objective, rtol=1e-9)


@pytest.mark.parametrize("solver", ["auto", "minibatch"])
@pytest.mark.parametrize("loss", [*LOSSES, "softmax"], ids=str)
def test_the_cpus_optimum(loss, solver):
    loss, classes = ("logistic", 3) if loss == "softmax" else (loss, 2)
    X, y = raw(loss, 60, classes=classes)
    X, weights = X[:, 1:4].astype(np.float32 if solver == "auto" else float), np.arange(60) % 4
    keywords = {"solver": solver, "l2": 1e-3, "l1": 1e-3 * (loss == "poisson")}
    model = fastgd.fit(there(X), there(y), loss=loss, sample_weight=there(weights), **keywords)
    expected = fastgd.fit(X, y, loss=model.loss, sample_weight=weights, **keywords)
    assert model.status == "converged"
    assert model.objective == pytest.approx(
        expected.objective, rel=1e-3 if loss in LOSSES[4:6] else 1e-6
    )
    assert_allclose(arrays.on_host(model.predict(there(X))), model.predict(X))


@pytest.mark.parametrize("update", NAMED)
def test_the_cpus_steps(table, descent, update):
    if descent == "sgd":
        with pytest.raises(ValueError, match='Use "minibatch"'):
            fastgd.fit(*table, solver="sgd", device="cuda")
        return
    X, y = table[0][:40], np.digitize(table[1][:40], [0, 4])
    keywords = {"solver": descent, "update": update, "learning_rate": 0.05, "l2": 0.1, "l1": 0.01}
    assert_same_steps(X, y, loss="logistic", **keywords)
    assert_same_steps(X, y, fit_intercept=False, sample_weight=np.arange(40) % 3, **keywords)


@pytest.fixture
def real_warps(monkeypatch):
    """Give the simulator blocks of two warps of four lanes, and the shuffle that it lacks."""
    if not arrays.IS_SIMULATED:
        yield
        return
    from numba.cuda.simulator.kernelapi import FakeCUDAModule

    lanes, barriers = {}, [threading.Barrier(4, timeout=20) for _ in range(2)]

    def shuffle(_, mask, value, offset):
        own = threading.current_thread().threadIdx.x
        lanes[own] = value
        barriers[own // 4].wait()
        value = lanes[own ^ offset]
        barriers[own // 4].wait()
        return value

    monkeypatch.setattr(FakeCUDAModule, "shfl_xor_sync", shuffle, raising=False)
    monkeypatch.setattr(compiling, "WARP", 4)
    monkeypatch.setattr(compiling, "THREADS", 8)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    for name in ("narrow_pass", "batch_steps"):  # which remember the size of a warp
        monkeypatch.setattr(kernels, name, getattr(kernels, name).__wrapped__)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.parametrize("columns", [1, 11, 33, 70])
def test_lanes_share_rows_of_any_width(real_warps, random, monkeypatch, columns):
    monkeypatch.setattr(source, "BLOCK", 20 * columns)
    X, y = random.normal(size=(37, columns)), random.integers(3, size=37)
    for solver in ("batch", "minibatch"):
        assert_same_steps(X, y > 0, loss="logistic", solver=solver, learning_rate=0.05)
    assert_same_steps(X, y, loss="logistic", solver="batch", learning_rate=0.05)


def test_preconditioned_steps_are_the_cpus(real_warps, table):
    X, y = table[0][:40], np.digitize(table[1][:40], [0, 4])
    for rows in (X, np.column_stack([X[:, :2], X[:, 0] + 1e-7 * X[:, 2]])):
        model, expected = (
            fastgd.fit(
                rows,
                y,
                loss="poisson",
                solver="minibatch",
                batch_size=9,
                max_epochs=1,
                tol=None,
                device=device,
            )
            for device in ("cuda", "cpu")
        )
        assert model.objective == pytest.approx(expected.objective, rel=1e-5)


def test_labels_and_probabilities(table):
    X, y = table[0][:50], np.array(["a", "b"])[(table[1][:50] > 2) * 1]
    model = fastgd.fit(there(X), y, loss="logistic", l2=0.1)
    assert_array_equal(model.predict(there(X)), model.predict(X))
    assert_allclose(arrays.on_host(model.predict_proba(there(X))), model.predict_proba(X))
    assert_allclose(
        fastgd.fit(there(X), y, loss="logistic", l2=0.1, device="cpu").coef, model.coef, 1e-6
    )


def test_mistakes(table, monkeypatch):
    X, y = table[0][:30].copy(), table[1][:30]
    with pytest.raises(ValueError, match="only dense rows"):
        fastgd.fit(sparse.csr_array(X), y, device="cuda")
    with pytest.raises(ValueError, match="29 values"):
        fastgd.fit(there(X), there(y[1:]))
    with pytest.raises(ValueError, match="sample_weight, row 0"):
        fastgd.fit(there(X), there(y), sample_weight=there(-np.ones(30)))
    with pytest.raises(TypeError, match="real numbers"):
        fastgd.fit(there(X), there(1j * y))
    with pytest.raises(ValueError, match="column 1: every value is below"):
        fastgd.fit(there(X * [1, 1e-150, 1, 1, 1]), there(y))
    X[17, 3] = np.nan
    with pytest.raises(ValueError, match="row 17, column 3"):
        fastgd.fit(there(X), there(y))

    def full(*_):
        raise MemoryError() if arrays.IS_SIMULATED else arrays.xp.cuda.memory.OutOfMemoryError(9, 1)

    monkeypatch.setattr(source.Device, "__init__", full)
    with pytest.raises(MemoryError, match="GPU has too little free memory"):
        fastgd.fit(X, y, device="cuda")


def without_simulator(*arguments):
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "0", "CUDA_VISIBLE_DEVICES": ""}
    command, root = [sys.executable, *arguments], Path(__file__).parents[1]
    return subprocess.run(command, env=environment, cwd=root, capture_output=True, text=True)


def test_no_card_or_no_extra():
    error = without_simulator(
        "-c", "import fastgd; fastgd.fit([[1], [2]], [1, 2], device='cuda')"
    ).stderr
    assert ("No GPU can be used" if importlib.util.find_spec("cupy") else 'extra "gpu"') in error


@pytest.mark.skipif(not importlib.util.find_spec("cupy"), reason='needs the extra "gpu"')
def test_every_kernel_compiles_for_an_h100():
    done = without_simulator("-m", "tests.gpu_compiles")
    assert done.returncode == 0, done.stderr


@needs_card
@pytest.mark.parametrize("columns", [38, 128, 512, 600])
def test_full_grids_on_a_stream_of_the_callers(random, columns):
    X = random.standard_normal((300_000, columns), np.float32)
    y, keywords = X[:, 0] + random.logistic(size=len(X)) > 0, {"loss": "logistic", "shuffle": False}
    expected = fastgd.fit(X, y, **keywords).objective
    with arrays.xp.cuda.Stream(non_blocking=True):
        for size in (256, 4096):
            assert_same_steps(
                X, y, solver="minibatch", batch_size=size, learning_rate=0.01, **keywords
            )
        for solver in ("batch", "minibatch"):
            model = fastgd.fit(there(X), there(y), loss="logistic", solver=solver, batch_size=256)
            assert model.objective == pytest.approx(expected, rel=1e-6)


@needs_card
def test_more_than_two_billion_elements():
    xp, rows = arrays.xp, 2**31 // 64 + 5000
    X, y = xp.zeros((rows, 64), xp.float32), xp.zeros(rows)
    X[-1000:, 63], y[-1000:] = 1.0, 3.0
    for solver in ("normal", "batch", "minibatch"):
        assert fastgd.fit(X, y, solver=solver, batch_size=4096).coef[63] == pytest.approx(3)


@needs_card
def test_the_callers_stream_comes_first(table):
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(torch.cuda.Stream()):
        X, y = (torch.as_tensor(each, device="cuda") for each in table)
        late = torch.zeros_like(X)
        torch.cuda._sleep(10**9)
        late.copy_(X)
        predictions = fastgd.fit(late, y).predict(late)
        assert_allclose(predictions.cpu(), fastgd.fit(*table).predict(table[0]))
