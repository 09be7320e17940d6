"""Saved models."""

import io
import json
import math
import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastgd
from fastgd.updates import NAMED
from tests.samples import houses
from tests.test_model import LABELS


@pytest.fixture
def again(tmp_path):
    def again(model):
        model.save(tmp_path / "model.fgd")
        return fastgd.load(tmp_path / "model.fgd")

    return again


@pytest.mark.parametrize("labels", LABELS, ids=lambda labels: str(labels.dtype))
def test_labels_and_names_keep_their_types(table, again, labels):
    frame = pd.DataFrame(table[0], columns=["a", 1, 2.5, ("b", 3), "é\n"])
    model = fastgd.fit(frame, labels[np.arange(200) % len(labels)], loss="logistic")
    loaded = again(model)
    assert loaded.feature_names == model.feature_names and repr(loaded) == repr(model)
    assert_array_equal(loaded.predict(frame), model.predict(frame), strict=True)
    assert_array_equal(loaded.history.objective, model.history.objective)


@pytest.mark.parametrize("loss", ["poisson", "huber", fastgd.Quantile(0.2)], ids=str)
def test_a_table_model(again, loss):
    frame = houses().eval("price = abs(price)")
    model = fastgd.fit(frame, "price", loss=loss)
    loaded = again(model)
    assert (loaded.loss, loaded.schema) == (model.loss, model.schema)
    assert_array_equal(loaded.predict(frame), model.predict(frame))


def test_a_model_with_an_own_loss_predicts(table, again):
    model = fastgd.fit(
        *table, loss=fastgd.Loss(lambda p, y: math.cosh(p - y), lambda p, y: math.sinh(p - y))
    )
    assert_array_equal(again(model).predict(table[0]), model.predict(table[0]))


@pytest.mark.parametrize("update", NAMED)
def test_five_epochs_and_five_more_are_ten(table, again, descent, update):
    keywords = {"solver": descent, "update": update, "tol": None, "l2": 0.01}
    keywords["learning_rate"] = fastgd.InverseTime(0.01, 5)
    half = again(fastgd.fit(*table, max_epochs=5, **keywords))
    resumed = fastgd.fit(*table, max_epochs=5, init=half, **keywords)
    whole = fastgd.fit(*table, max_epochs=10, **keywords)
    assert_array_equal(resumed.coef, whole.coef)
    assert resumed.intercept == whole.intercept


def test_the_first_format_opens_for_good():
    """Never write this file again: it stands for every model that users have saved."""
    model = fastgd.load(Path(__file__).with_name("format_1.fgd"))
    assert model.feature_names == ["size", "colour=(empty)", "colour=red", "when", "ok"]
    assert (model.classes.tolist(), model.epochs, model.resume.update) == (
        ["no", "yes"],
        3,
        fastgd.Adam(),
    )
    row = pd.DataFrame({"ok": [True], "when": ["13/01/1970"], "colour": ["red"], "size": [-1]})
    assert_allclose(model.decision_function(row), [model.coef @ [2, 0, 1, 12, 1] + model.intercept])
    assert_allclose(model.coef, [-0.29867313, -0.299715014, 0.292320873, 0.155055013, -0.160376453])


def archive(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def header(version, content=None):
    text = json.dumps({"format": "fastgd", "version": version, "content": content})
    return archive(header=np.frombuffer(text.encode(), np.uint8))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a fastgd model"),
        (pickle.dumps(print), "not a fastgd model"),
        (archive(x=np.ones(3)), "not a fastgd model"),
        (archive(header=np.array([print])), "damaged"),
        (header(2), "newer fastgd"),
        (header(1, {"Model": {}}), "damaged"),
        (header(1, 5), "damaged"),
    ],
    ids=range(7),
)
def test_other_files(tmp_path, content, message):
    (tmp_path / "x").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        fastgd.load(tmp_path / "x")


def test_damage_is_never_missed(tmp_path, random):
    frame, path = houses(), tmp_path / "model"
    (model := fastgd.fit(frame, "price")).save(path)
    whole = path.read_bytes()
    for place in random.integers(len(whole), size=300):
        flipped = whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :]
        for content in (whole[:place], flipped):
            path.write_bytes(content)
            try:
                loaded = fastgd.load(path)
            except ValueError as error:
                assert str(path) in str(error)
            else:
                assert loaded.schema == model.schema and (loaded.coef == model.coef).all()


def test_a_failed_save_leaves_the_old_file(table, tmp_path, monkeypatch):
    (path := tmp_path / "model").write_text("old")

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*model"):
        fastgd.fit(*table).save(path)
    assert path.read_text() == "old" and os.listdir(tmp_path) == ["model"]


@pytest.mark.parametrize(("learner", "loss"), [("exact", "squared"), ("wide", "logistic")])
def test_a_stream_saved_in_format_1_goes_on(learner, loss, monkeypatch):
    """Each file has the first 400 of these rows."""
    monkeypatch.setattr("fastgd.streams.newton.LARGEST", 2 if learner == "wide" else 1024)
    X = np.sin(np.outer(np.arange(800), [1, 2, 3]))
    y = X @ [1, -1, 2] + np.cos(np.arange(800) * 7)
    y = y > 0 if loss == "logistic" else y
    saved = fastgd.load(Path(__file__).with_name(f"format_1_{learner}.fgd"))
    resumed = fastgd.Stream(loss=loss, shuffle=False, init=saved).update(X[400:], y[400:])
    whole = fastgd.Stream(loss=loss, shuffle=False).update(X, y)
    assert_allclose(resumed.model.coef, whole.model.coef, rtol=1e-9)
