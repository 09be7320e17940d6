"""Data beyond the memory budget gives the in-memory fit."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file

import fastgd
from fastgd import checkpoints, tabular
from fastgd.sources.sketch import Sketch
from fastgd.tables import frames
from tests.samples import houses, least_squares

SMALL = "60kB"


def awkward():
    """Sorted by the target, with a level, a class and a column's values that come only late."""
    frame = houses(3000).sort_values("price", ignore_index=True)
    frame.loc[2900::3, "city"] = "Oslo"
    frame.loc[:1500, "rooms"] = np.nan
    return frame.assign(
        band=pd.cut(frame.price + 3e4 * np.sin(frame.index), 3, labels=list("cab")).astype(str)
    )


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(frames, "_CELLS", 1)


@pytest.fixture
def folder(tmp_path):
    frame = awkward().drop(columns="band")
    for start in range(0, 3000, 500):
        part, name = frame[start : start + 500], tmp_path / f"{start:04}"
        part.to_csv(f"{name}.csv", index=False) if start % 1000 else part.to_parquet(
            f"{name}.parquet"
        )
    return tmp_path


def test_least_squares_takes_one_pass_and_no_disk(folder, monkeypatch):
    monkeypatch.setattr(tabular, "Spool", None)
    frame, model = awkward(), fastgd.fit(folder, "price", memory=SMALL)
    assert model.status == "converged" and model.schema.rows == 3000
    assert_allclose(model.predict(frame), least_squares(frame), rtol=1e-7)


def test_a_column_that_only_looks_like_an_identifier_at_first():
    frame = awkward().assign(id=[f"s{i % 1000}" for i in range(3000)])
    model, expected = (fastgd.fit(frame, "price", memory=size, l2=0.01) for size in (SMALL, None))
    assert model.feature_names == expected.feature_names and len(model.coef) > 1000
    assert model.objective == pytest.approx(expected.objective, rel=2e-6)


CASES = [
    ("price", {"l1": 500.0}),
    ("price", {"fit_intercept": False, "l2": 0.1}),
    ("price", {"solver": "sgd"}),
    ("price", {"loss": fastgd.Huber(9000.0), "solver": "minibatch"}),
    ("price", {"loss": fastgd.Quantile(0.8)}),
    ("area", {"loss": "poisson", "sample_weight": "garden_size"}),
    ("garden", {"loss": "hinge", "l2": 0.01}),
    ("band", {"l2": 1e-3}),
    ("band", {"l1": 1e-3, "solver": "minibatch"}),
]


@pytest.mark.parametrize(("target", "keywords"), CASES, ids=str)
def test_every_fit_reaches_the_same_optimum(target, keywords):
    frame = awkward().assign(garden_size=np.arange(3000) % 3)
    model, expected = (fastgd.fit(frame, target, memory=size, **keywords) for size in (SMALL, None))
    assert model.status == "converged" and model.feature_names == expected.feature_names
    assert_array_equal(model.classes, expected.classes)
    kinked = "hinge" in str(keywords) or "Quantile" in str(keywords)
    assert model.objective == pytest.approx(expected.objective, rel=1e-3 if kinked else 1e-6)
    spread = np.std(expected.decision_function(frame))
    assert_allclose(
        model.decision_function(frame),
        expected.decision_function(frame),
        atol=0.3 * spread + kinked,
    )


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_svmlight_whose_columns_come_late(tmp_path, random, loss):
    X = random.random((3000, 60)) * (random.random((3000, 60)) < 0.1)
    X[:2000, 40:], X[:, 0] = 0, 1e6 + random.random(3000)
    y = (X[:, 1:].sum(axis=1) + random.normal(size=3000) > 2) * 1
    for start in range(0, 3000, 500):
        dump_svmlight_file(
            X[start : start + 500], y[start : start + 500], str(tmp_path / f"{start:04}")
        )
    model = fastgd.fit(tmp_path, 0, loss=loss, memory=SMALL)
    assert model.objective == pytest.approx(fastgd.fit(X, y, loss=loss).objective, rel=1e-6)


@pytest.fixture
def mapped(tmp_path, random):
    X = np.memmap(tmp_path / "X", np.int16, "w+", shape=(20_000, 30), order="F")
    X[:] = random.integers(-9, 9, X.shape)
    return X, X @ random.normal(size=30) + 20 * random.normal(size=len(X))


def test_a_memory_map_is_never_copied_whole(mapped):
    X, y = mapped[0], mapped[1] > 0
    expected = fastgd.fit(np.array(X), y, loss="logistic")
    tracemalloc.start()
    model = fastgd.fit(X, y, loss="logistic", memory="2MB")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.objective == pytest.approx(expected.objective, rel=1e-6) and peak < 1e6


@pytest.mark.parametrize("update", ["plain", "adam"])
def test_a_set_rate_takes_the_same_steps(mapped, descent, update):
    keywords = {"solver": descent, "update": update, "batch_size": 77, "shuffle": False, "l2": 0.1}
    keywords |= {"learning_rate": 1e-4, "max_epochs": 3, "tol": None}
    keywords["sample_weight"] = np.arange(20_000) % 3
    model, expected = (fastgd.fit(*mapped, memory=size, **keywords) for size in ("1MB", None))
    assert_allclose(model.coef, expected.coef, rtol=1e-8)
    assert_allclose(model.history.objective, expected.history.objective, rtol=1e-9)


def test_shuffling_mixes_a_sorted_file(mapped):
    X, y = mapped
    order = np.argsort(y)
    keywords = {"solver": "sgd", "learning_rate": fastgd.InverseTime(2e-4, 1), "max_epochs": 20}
    model = fastgd.fit(X[order], y[order], memory="1MB", tol=None, **keywords)
    assert model.objective < 1.03 * fastgd.fit(X, y).objective


def test_bad_cells_keep_their_row(mapped):
    X, y = np.asfortranarray(mapped[0], float), mapped[1]
    X[15_000, 7] = np.nan
    with pytest.raises(ValueError, match="row 15000, column 7"):
        fastgd.fit(X, y, memory="1MB")
    y[12_000] = np.inf
    with pytest.raises(ValueError, match="y, row 12000"):
        fastgd.fit(X, y, memory="1MB")


def test_the_binary_copy_goes_even_on_failure(folder, monkeypatch):
    files, make = [], tempfile.TemporaryFile
    monkeypatch.setattr(
        tempfile, "TemporaryFile", lambda **options: files.append(make(**options)) or files[-1]
    )
    with pytest.raises(ZeroDivisionError):
        fastgd.fit(folder, "price", loss="huber", memory=SMALL, callback=lambda _: 1 / 0)
    assert files and all(file.closed for file in files)


@given(st.integers(0, 1000), st.integers(1, 300), st.booleans())
def test_a_sketch_has_the_rows_moments(seed, step, weighted):
    random = np.random.default_rng(seed)
    table = random.normal(size=(400, 4)) * 10.0 ** random.integers(-4, 5, 4) + [0, 0, 1e4, 0]
    weights = random.random(400) if weighted else None
    sketch = Sketch.empty().widened(table[0])
    for start in range(0, 400, step):
        sketch = sketch.plus(
            [table[start : start + step]], weights[start : start + step] if weighted else None
        )
    rows = np.column_stack(sketch.rows()[::-1])
    scale = table.std(axis=0)
    assert_allclose(rows.mean(axis=0) / scale, np.average(table, 0, weights) / scale, 1e-12, 1e-6)
    assert_allclose(
        np.cov((rows / scale).T, ddof=0),
        np.cov((table / scale).T, ddof=0, aweights=weights),
        atol=1e-6,
    )


def test_a_checkpoint_within_the_one_pass(folder, tmp_path_factory, monkeypatch):
    path, add, seen = tmp_path_factory.mktemp("state") / "c", tabular.Sketcher.add, []

    def add_and_fail(sketcher, compact):
        seen.append(len(compact.targets))
        if sum(seen) == 2500:
            raise KeyboardInterrupt
        add(sketcher, compact)

    monkeypatch.setattr(tabular.Sketcher, "add", add_and_fail)
    monkeypatch.setattr(checkpoints.Checkpoint, "is_due", lambda _: True)
    with pytest.raises(KeyboardInterrupt):
        fastgd.fit(folder, "price", memory=SMALL, checkpoint=path)
    with pytest.raises(ValueError, match="other data or options"):
        fastgd.fit(folder, "area", memory=SMALL, checkpoint=path)
    model = fastgd.fit(folder, "price", memory=SMALL, checkpoint=path)
    assert sum(seen) == 3500 and model.schema.rows == 3000 and not path.exists()
    assert_allclose(model.predict(awkward()), least_squares(awkward()), rtol=1e-7)


def test_a_killed_command_resumes_and_leaves_nothing(folder, tmp_path_factory):
    work, scratch = tmp_path_factory.mktemp("work"), tmp_path_factory.mktemp("scratch")
    options = "--solver sgd --learning-rate 1e-4 --update adam --tol none --max-epochs 60 --memory"
    line = [sys.executable, "-m", "fastgd", "fit", folder, *options.split(), SMALL]
    line += ["--checkpoint", work / "c", "--model", work / "m"]
    with subprocess.Popen(line, env=os.environ | {"TMPDIR": str(scratch)}) as process:
        while process.poll() is None and not (work / "c").exists():
            time.sleep(0.005)
        process.kill()
    assert not (work / "m").exists() and not os.listdir(scratch)
    subprocess.run(line, check=True, capture_output=True)
    keywords = {"learning_rate": 1e-4, "update": "adam", "tol": None, "max_epochs": 60}
    model, expected = (
        fastgd.load(work / "m"),
        fastgd.fit(folder, -1, solver="sgd", memory=SMALL, **keywords),
    )
    assert_array_equal(model.coef, expected.coef)
    assert model.epochs == 60 and not (work / "c").exists()


def test_sorted_levels_that_look_like_numbers_at_first():
    frame = awkward().assign(
        city=np.repeat(["1", "A", "B"], 1000), band=np.repeat(["false", "true", "unknown"], 1000)
    )
    model = fastgd.fit(frame, "band", l2=1.0, memory=SMALL)
    assert model.schema.used[2].levels == ["1", "A", "B"] and len(model.classes) == 3


def test_many_levels_stay_within_the_budget(random, monkeypatch):
    monkeypatch.setattr(frames, "_CELLS", 2**16)
    frame = pd.DataFrame({"k": random.integers(300, size=100_000), "y": random.random(100_000)})
    fastgd.fit(frame[:9000], "y", text="k", memory=SMALL)
    tracemalloc.start()
    fastgd.fit(frame, "y", text="k", memory="2MB")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3e7


def test_a_checkpoint_knows_its_data(table, tmp_path):
    (X, y), keywords = table, {"learning_rate": 0.01, "checkpoint": tmp_path / "c"}
    with pytest.raises(ZeroDivisionError):
        fastgd.fit(X, y, callback=lambda model: 1 / (model.epochs - 3), **keywords)
    for rows in ((-X, y), (X, y[::-1])):
        with pytest.raises(ValueError, match="other data"):
            fastgd.fit(*rows, **keywords)


def test_a_checkpoint_keeps_the_best_validated_epoch(table, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints.Checkpoint, "is_due", lambda _: True)
    X, y = table
    keywords = {"solver": "sgd", "learning_rate": 0.002, "tol": None, "patience": 8}
    keywords |= {"validation": (X, 0.7 * y), "checkpoint": tmp_path / "c"}
    expected = fastgd.fit(X, y, **keywords)
    with pytest.raises(ZeroDivisionError):
        fastgd.fit(X, y, callback=lambda model: 1 / (model.epochs - 9), **keywords)
    model = fastgd.fit(X, y, **keywords)
    assert_array_equal(model.coef, expected.coef)
    assert model.epochs == expected.epochs > 9
