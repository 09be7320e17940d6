"""The estimators, and the mapping of parameters in docs/scikit-learn.md."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, svm
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastgd
from fastgd.sklearn import GDClassifier, GDRegressor


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([GDRegressor(), GDClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_defaults_are_those_of_fit():
    defaults = GDRegressor().get_params()
    assert defaults | {"loss": "auto"} == {
        name: fastgd.fit.__kwdefaults__[name] for name in defaults
    }


LONG = {"max_iter": 3000, "tol": None, "random_state": 0}
SAME = [
    (linear_model.Ridge(alpha=30), GDRegressor(l2=30 / 200), 1e-9),
    (linear_model.Lasso(alpha=0.3, tol=1e-12), GDRegressor(l1=0.3), 1e-6),
    (linear_model.ElasticNet(0.4, l1_ratio=0.25, tol=1e-12), GDRegressor(l1=0.1, l2=0.3), 1e-6),
    (linear_model.SGDRegressor(alpha=0.2, eta0=0.002, **LONG), GDRegressor(l2=0.2), 1e-2),
    (
        linear_model.SGDRegressor("huber", epsilon=0.7, alpha=0.02, **LONG),
        GDRegressor(loss=fastgd.Huber(0.7), l2=0.02),
        2e-2,
    ),
    (linear_model.LogisticRegression(C=0.1, tol=1e-12), GDClassifier(l2=1 / (0.1 * 200)), 1e-5),
    (
        linear_model.LogisticRegression(C=0.1, tol=1e-12, class_weight="balanced"),
        GDClassifier(l2=1 / (0.1 * 200), class_weight="balanced"),
        1e-5,
    ),
    (linear_model.SGDClassifier("log_loss", alpha=0.1, **LONG), GDClassifier(l2=0.1), 1e-2),
    (linear_model.SGDClassifier(alpha=0.1, **LONG), GDClassifier(loss="hinge", l2=0.1), 3e-2),
]


@pytest.mark.parametrize(("theirs", "ours", "tolerance"), SAME, ids=lambda x: type(x).__name__)
def test_optima_agree(table, theirs, ours, tolerance):
    X, y = table[0], table[1] > 5 if isinstance(ours, GDClassifier) else table[1]
    theirs.fit(X, y)
    ours.set_params(tol=1e-6 if ours.loss == "hinge" else 1e-13).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=tolerance, strict=True)
    assert_allclose(ours.intercept_, np.squeeze(theirs.intercept_), atol=tolerance)


def test_hinge_takes_each_class_against_the_rest(table):
    X, y = table[0], np.digitize(table[1], [0, 4])
    ours = GDClassifier(loss="squared_hinge", l2=0.05, fit_intercept=False, tol=1e-12).fit(X, y)
    theirs = svm.LinearSVC(C=0.1, fit_intercept=False, tol=1e-10).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert not hasattr(ours, "predict_proba")


def test_pipeline_grid_search_and_pickle(table):
    pipeline = make_pipeline(StandardScaler(), GDRegressor())
    search = GridSearchCV(pipeline, {"gdregressor__l2": [100, 0.0, 3]}, n_jobs=2).fit(*table)
    expected = linear_model.LinearRegression().fit(*table).predict(table[0])
    assert_allclose(pickle.loads(pickle.dumps(search)).predict(table[0]), expected)


def test_partial_fit(table):
    X, y = table
    regressor, classifier = GDRegressor(), GDClassifier(l2=0.1)
    for start in range(0, 200, 10):
        rows = slice(start, start + 10)
        regressor = pickle.loads(pickle.dumps(regressor.partial_fit(X[rows], y[rows])))
        classifier.partial_fit(X[rows], y[rows] > 2, classes=[False, True])
    assert_allclose(regressor.coef_, linear_model.LinearRegression().fit(X, y).coef_)
    assert_allclose(classifier.coef_, GDClassifier(l2=0.1).fit(X, y > 2).coef_, atol=0.15)
    assert abs(regressor.set_params(l2=1e6).partial_fit(X, y).coef_).max() < 1e-3


def test_the_model_keeps_names_and_gives_a_warm_start(table):
    X, y = pd.DataFrame(table[0], columns=list("abcde")), np.digitize(table[1], [0, 4])
    first = GDClassifier(loss="squared_hinge").fit(X, y)
    assert_array_equal(first.model_.predict(X.iloc[:, ::-1]), first.predict(X))
    assert GDClassifier(loss="squared_hinge", init=first.model_).fit(X, y).n_iter_ < first.n_iter_
