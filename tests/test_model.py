"""What a fitted model offers."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model

import fastgd

LABELS = [
    np.array([False, True]),
    np.array([-7, 3, 40]),
    np.array([0.5, 1.5]),
    np.array(["ant", "bee", "cat"]),
    np.array(["2020", "2021"], "datetime64[D]"),
    np.array(["no", "yes"], object),
]


@pytest.mark.parametrize("labels", LABELS, ids=lambda labels: str(labels.dtype))
def test_labels_of_any_type_give_scikit_learns_probabilities(table, labels):
    X, codes = table[0], (abs(table[1]) // 3).astype(int) % len(labels)
    model = fastgd.fit(X, labels[codes], loss="logistic", l2=0.01, tol=1e-13)
    peer = linear_model.LogisticRegression(C=0.5, tol=1e-12).fit(X, codes)
    assert_array_equal(model.classes, labels)
    assert model.coef.shape == ((5,) if len(labels) == 2 else (3, 5))
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-6)
    assert_array_equal(model.predict(X), labels[peer.predict(X)])


def test_probabilities_survive_extreme_scores(table):
    model = fastgd.fit(table[0], np.arange(200) % 3, loss="logistic")
    expected = model.predict_proba(table[0])
    model.intercept = model.intercept - 5000
    assert_allclose(model.predict_proba(table[0]), expected)
    assert_allclose(model.predict_proba(table[0] * 1e9).sum(axis=1), 1)


def test_poisson_predicts_the_mean(table):
    y = np.round(abs(table[1]))
    model = fastgd.fit(table[0], y, loss="poisson", tol=1e-13)
    assert model.predict(table[0]).mean() == pytest.approx(y.mean())
    with pytest.raises(ValueError, match="logistic"):
        model.predict_proba(table[0])


def test_frames_are_matched_by_name(table):
    frame = pd.DataFrame(table[0], columns=list("abcde"))
    model = fastgd.fit(frame, pd.DataFrame({"y": table[1]}))
    assert model.feature_names == list("abcde")
    assert_allclose(model.predict(frame[list("edcba")].assign(note="x")), model.predict(table[0]))
    with pytest.raises(ValueError, match=r"lacks.*'c'"):
        model.predict(frame.drop(columns="c"))
    resumed = fastgd.fit(frame[list("edcba")], table[1], init=model, learning_rate=1e-9)
    assert_allclose(resumed.coef, model.coef[::-1])


def test_predict_refuses_bad_rows(table):
    model = fastgd.fit(*table)
    with pytest.raises(ValueError, match="row 1, column 2"):
        model.predict([[0] * 5, [0, 0, np.nan, 0, 0]])
    with pytest.raises(ValueError, match="2 columns, but the model has 5"):
        model.predict([[0, 0]])


def test_repr_and_pickle(table):
    model = pickle.loads(pickle.dumps(fastgd.fit(*table)))
    assert repr(model).startswith("Model(loss='squared', solver='normal', columns=5, status='conv")
    assert model.history[-1].objective == model.objective
