"""The compile cache, forks, threads and Ctrl-C."""

import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import fastgd

FIT = "import fastgd; print(round(fastgd.fit([[0], [1], [2]], [1, 3, 5]).coef[0], 9))"
posix = pytest.mark.skipif(os.name != "posix", reason="needs forks and signals")


def start(code, **environment):
    settings = {"stdout": subprocess.PIPE, "text": True, "env": {**os.environ, **environment}}
    return subprocess.Popen([sys.executable, "-P", "-c", code], **settings)


def output(process):
    text = process.communicate(timeout=300)[0]
    assert process.returncode == 0
    return text


def test_eight_processes_fill_a_cache_and_the_next_compiles_nothing(tmp_path):
    crowd = [start(FIT, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(8)]
    assert [output(process) for process in crowd] == ["2.0\n"] * 8
    log = output(start(FIT, NUMBA_CACHE_DIR=str(tmp_path), NUMBA_DEBUG_CACHE="1"))
    assert "data loaded" in log and "saved" not in log and log.endswith("2.0\n")


@pytest.fixture
def install(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(fastgd.__file__).parent, tmp_path / "fastgd", ignore=ignored)


@posix
def test_a_read_only_install_with_no_home(install):
    # Files in the folders' places stop even root from writing.
    (install / "kernels" / "__pycache__").touch()
    nowhere = {"HOME": os.devnull, "XDG_CACHE_HOME": os.devnull, "NUMBA_CACHE_DIR": ""}
    assert output(start(FIT, PYTHONPATH=str(install.parent), **nowhere)) == "2.0\n"
    assert not list(install.rglob("*.nbi"))


def test_an_edit_in_another_file_is_not_served_stale(install):
    code = (
        "import fastgd; print(fastgd.fit([[1]], [4], loss=fastgd.Huber(9), learning_rate=1e-300,"
        "max_epochs=1, tol=None).objective)"
    )
    assert output(start(code, PYTHONPATH=str(install.parent))) == "8.0\n"
    losses = install / "losses.py"
    losses.write_text(
        losses.read_text("utf-8").replace("return inner *", "return 2 * inner *"), "utf-8"
    )
    assert output(start(code, PYTHONPATH=str(install.parent))) == "16.0\n"


def test_importing_stays_light():
    code = "import fastgd, fastgd.cli, sys; print({'numba', 'pandas', 'scipy'} & set(sys.modules))"
    assert output(start(code)) == "set()\n"


BIG = """import fastgd, numpy, os
X = numpy.random.default_rng(0).random((400_000, 30))
y = X[:, 0] ** 2
"""


@posix
def test_a_forked_child_fits_with_threads():
    code = BIG + (
        "before = fastgd.fit(X, y, threads=2).coef\n"
        "if not os.fork(): os._exit(int((fastgd.fit(X, y, threads=2).coef != before).any()))\n"
        "print(os.wait()[1])"
    )
    assert output(start(code)) == "0\n"


def test_blas_gets_its_threads_back(random):
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    X, during = random.normal(size=(300, 80)), []
    fastgd.fit(X, X[:, 0] ** 2)
    with threadpool_limits(2):
        fastgd.fit(X, X[:, 0] ** 2, callback=lambda _: during.append(counts()))
        assert (during, counts()) == ([{1}], {2})


def test_four_python_threads(random):
    X = random.normal(size=(100_000, 20))
    solvers = ["sgd", "minibatch", "batch", "normal"] * 2

    def fit(solver):
        return fastgd.fit(X, X[:, 0] ** 3, solver=solver).coef

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(fit, solvers))
    np.testing.assert_array_equal(together, list(map(fit, solvers)))


@posix
@pytest.mark.parametrize("rate", [1e-4, "auto"])
def test_ctrl_c_ends_a_fit(descent, rate):
    code = BIG + (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"keywords = dict(solver={descent!r}, learning_rate={rate!r}, tol=None)\n"
        "fastgd.fit(X, y, max_epochs=5, **keywords)\n"
        "try: print(flush=True); fastgd.fit(X, y, max_epochs=10**12, **keywords)\n"
        "except KeyboardInterrupt: print('interrupted')"
    )
    process = start(code)
    process.stdout.readline()
    time.sleep(0.2)
    process.send_signal(signal.SIGINT)
    assert output(process) == "interrupted\n"


@pytest.mark.parametrize("damage", ["cut short", "one bit", "noise"])
def test_a_damaged_cache_is_rebuilt(tmp_path, damage):
    output(start(FIT, NUMBA_CACHE_DIR=str(tmp_path)))
    for file in tmp_path.rglob("*.nbc" if damage == "one bit" else "*.nb?"):
        data = bytearray(file.read_bytes())
        data[len(data) // 8] ^= 4
        file.write_bytes({"cut short": data[:40], "one bit": data, "noise": data[::-1]}[damage])
    assert output(start(FIT, NUMBA_CACHE_DIR=str(tmp_path))) == "2.0\n"
    assert "saved" not in output(start(FIT, NUMBA_CACHE_DIR=str(tmp_path), NUMBA_DEBUG_CACHE="1"))


@posix
def test_a_full_disk_loses_nothing(table, tmp_path):
    (model := fastgd.fit(*table)).save(path := tmp_path / "model")
    code = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))\n"
        f"{FIT}\n"
        f"try: fastgd.fit([[1], [2]], [3, 4]).save({str(path)!r})\n"
        "except OSError as error: print(error.filename)"
    )
    environment = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    assert output(start(code, **environment)) == f"2.0\n{path}\n"
    assert (fastgd.load(path).coef == model.coef).all() and not list(tmp_path.glob(".*"))


@posix
def test_a_kill_while_saving_loses_nothing(table, tmp_path):
    (model := fastgd.fit(*table)).save(path := tmp_path / "model")
    code = (
        f"import fastgd, numpy, os; ME = os.getpid()\n"
        f"model = fastgd.load({str(path)!r}); model.coef += 1\n"
        "numpy.savez = lambda file, *_, **__: os.write(file.fileno(), b'PK') and os.kill(ME, 9)\n"
        f"model.save({str(path)!r})"
    )
    with start(code) as process:
        assert process.wait() == -signal.SIGKILL
    assert (fastgd.load(path).coef == model.coef).all()
    model.save(path)
