"""``fastgd.Stream``."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastgd
from benchmarks import tables
from benchmarks.formulas import objective
from fastgd import Stream, reference
from tests.oracle import Objective

LOSSES = ["squared", "logistic", "poisson", "huber", fastgd.Quantile(0.8), "hinge", "squared_hinge"]


def raw(loss, rows=6000, seed=0, classes=2):
    """Correlated columns in wild units, with heavy tails and a rare flag."""
    random = np.random.default_rng(seed)
    Z = random.standard_t(4, (rows, 6)) @ (np.eye(6) + random.normal(size=(6, 6)))
    Z[:, 0] = random.random(rows) < 0.01
    score = Z @ random.normal(size=6)
    score /= score.std()
    y = 1e5 + 1e3 * (score + 0.3 * random.standard_t(3, rows))
    if loss == "poisson":
        y = random.poisson(np.exp(2 + score.clip(-3, 3)))
    elif loss in ("logistic", "hinge", "squared_hinge"):
        y = np.digitize(2 * score + random.logistic(size=rows), [0.5, 2][: classes - 1])
    return Z * 10.0 ** random.integers(-3, 6, 6) + [0, 2020, 0, 1e6, 0, 0], y


def fed(X, y, step, **keywords):
    stream = Stream(**keywords)
    for start in range(0, X.shape[0], step):
        stream.update(X[start : start + step], y[start : start + step])
    return stream


def excess(model, X, y, l2=0.0, l1=0.0):
    """Return how far a model is above the optimum, by the tests' own formulas."""
    best, formula = (
        fastgd.fit(X, y, loss=model.loss, l2=l2, l1=l1),
        Objective(X, y, model.loss, l2, l1),
    )
    return formula.of(model) / formula.of(best) - 1


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_one_pass_over_raw_columns(loss, seed):
    X, y = raw(loss, seed=seed, classes=2 + seed % 2 * (loss == "logistic"))
    penalties = {"l2": 1e-3 * (seed == 1), "l1": 1e-3 * (seed == 2)}
    assert excess(fed(X, y, 500, loss=loss, **penalties).model, X, y, **penalties) < 0.05


@pytest.mark.filterwarnings("ignore::fastgd.CollinearityWarning")
@pytest.mark.parametrize("name", ["housing", "hour", "adult", "letter", "a9a"])
def test_one_pass_over_public_tables(data, random, name):
    X, y, keywords = tables.load(name)
    order = random.permutation(len(y))
    assert excess(fed(X[order], y[order], 1000, **keywords).model, X, y, keywords["l2"]) < 0.02


@given(st.integers(0, 99), st.integers(20, 600), st.sampled_from([0.0, 0.1]), st.booleans())
def test_normal_equals_the_one_shot_fit(seed, step, l2, intercept):
    X, y = raw("squared", 900, seed)
    keywords = {"solver": "normal", "l2": l2, "fit_intercept": intercept}
    model, expected = fed(X, y, step, **keywords).model, fastgd.fit(X, y, **keywords)
    assert model.status == "converged" and model.objective == pytest.approx(
        expected.objective, rel=1e-5
    )
    assert_allclose(model.predict(X), expected.predict(X), rtol=1e-6)


@pytest.mark.parametrize("loss", ["squared", "logistic", "huber"])
def test_batching_does_not_matter(loss):
    X, y = raw(loss, 700)
    expected = fed(X, y, 700, loss=loss).model.decision_function(X)
    singly = Stream(loss=loss)
    for row, target in zip(X, y, strict=True):
        singly.update(row, target)
    for stream in (singly, fed(X, y, 33, loss=loss), fed(sparse.csr_array(X), y, 50, loss=loss)):
        assert_allclose(stream.model.decision_function(X), expected, rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize("step", [1, 7, 32, 512])
@pytest.mark.parametrize("size", [1, 32, 50])
def test_a_set_rate_is_the_textbook_in_any_chunks(random, step, size):
    X, y = random.normal(size=(512, 3)), random.normal(size=512)
    keywords = {"solver": "minibatch", "batch_size": size, "learning_rate": 0.01, "shuffle": False}
    model, expected = (
        fed(X, y, step, **keywords).model,
        fastgd.fit(X, y, max_epochs=1, tol=None, **keywords),
    )
    assert_allclose(
        [*model.coef, model.intercept], [*expected.coef, expected.intercept], rtol=1e-10
    )


def test_full_batch_updates_follow_the_schedule(table):
    stream = Stream(solver="batch", learning_rate=fastgd.InverseTime(1, 5))
    for _ in range(4):
        stream.update(*table)
    assert_allclose(stream.model.coef, reference.batch(*table, [1 / 5, 1 / 6, 1 / 7, 1 / 8])[0])


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_column_that_is_constant_at_first(loss):
    X, y = raw(loss)
    X[:500, 2] = X[0, 2]
    assert excess(fed(X, y, 500, loss=loss).model, X, y) < 0.02


@pytest.mark.parametrize("keywords", [{}, {"learning_rate": 0.05}])
def test_classes_that_arrive_late(random, keywords):
    y = np.concatenate([np.full(5, 2), random.integers(1, 3, 500), random.integers(3, size=3000)])
    X, labels = 3 * np.eye(3)[y] + random.normal(size=(len(y), 3)), np.array(["a", "bb", "ccc"])[y]
    stream = Stream(loss="logistic", **keywords).update(X[:5], labels[:5].astype(object))
    assert stream.model.predict(X[:1]) == "ccc"
    assert (
        stream.update(X[5:505], labels[5:505]).model.predict(X[:505]) == labels[:505]
    ).mean() > 0.95
    model = stream.update(X[505:], labels[505:]).model
    assert (
        model.classes.tolist() == ["a", "bb", "ccc"] and (model.predict(X) == labels).mean() > 0.95
    )


@pytest.mark.parametrize("loss", ["logistic", "squared", "poisson"])
def test_too_many_columns_for_a_hessian(random, loss):
    rows, columns = 30_000, (3000 * random.random(30_000 * 10) ** 3).astype(int)
    X = sparse.csr_array((np.ones(rows * 10), (np.arange(rows * 10) // 10, columns)), (rows, 3000))
    score = X @ random.normal(size=3000) / 3
    y = {
        "logistic": score + random.logistic(size=rows) > 0,
        "poisson": random.poisson(np.exp(score)),
    }.get(loss, 500 + 40 * (score + random.normal(size=rows)))
    model = fed(X, y, 1000, loss=loss, l2=1e-4).model
    best = fastgd.fit(X, y, loss=loss, l2=1e-4)
    assert (
        objective(X, y * 1.0, model.coef, model.intercept, loss=loss, l2=1e-4)
        < 1.15 * best.objective
    )
    scale = 10.0 ** random.integers(-3, 4, 3000)
    plain, scaled = (
        fed(X, y, 9000, loss=loss).model,
        fed((X * scale).tocsr(), y, 9000, loss=loss).model,
    )
    assert_allclose(scaled.coef * scale, plain.coef, rtol=1e-5, atol=1e-8)


def test_own_loss_weights_and_frames(table):
    X, y = pd.DataFrame(table[0], columns=list("abcde")), table[1]
    weights = np.arange(200) % 3
    stream = (
        Stream()
        .update(X[:100], y[:100], weights[:100])
        .update(X.iloc[100:, ::-1], y[100:], weights[100:])
    )
    assert_allclose(stream.model.predict(X), fastgd.fit(X, y, sample_weight=weights).predict(X))
    loss = fastgd.Loss(
        lambda p, y: math.sqrt(1 + (p - y) ** 2), lambda p, y: (p - y) / math.sqrt(1 + (p - y) ** 2)
    )
    X, y = np.tile(X, (9, 1)), np.tile(y, 9)
    assert_allclose(fed(X, y, 50, loss=loss).model.coef, fastgd.fit(X, y, loss=loss).coef, atol=0.1)


KINDS = [
    {},
    {"loss": "logistic"},
    {"loss": "huber"},
    {"learning_rate": 0.01, "update": "adam", "solver": "minibatch"},
    {"loss": "logistic", "wide": True},
]


def rows_for(table, keywords):
    keywords = dict(keywords)
    X = np.pad(table[0], ((0, 0), (0, 1100 * keywords.pop("wide", 0))))
    return (
        X,
        np.digitize(table[1], [0, 4]) if keywords.get("loss") == "logistic" else table[1],
        keywords,
    )


@pytest.mark.parametrize("keywords", KINDS, ids=str)
def test_saving_and_resuming_is_exact_and_keeps_no_rows(table, tmp_path, keywords):
    X, y, keywords = rows_for(table, keywords)
    Stream(**keywords).update(X[:90], y[:90]).model.save(tmp_path / "m")
    resumed = Stream(init=fastgd.load(tmp_path / "m"), **keywords).update(X[90:], y[90:])
    whole = Stream(**keywords).update(X[:90], y[:90]).update(X[90:], y[90:])
    assert_array_equal(resumed.model.coef, whole.model.coef)
    assert not any(row[:5].tobytes() in (tmp_path / "m").read_bytes() for row in X)
    with pytest.raises(ValueError, match="same keywords"):
        Stream(init=whole.model, loss="poisson")


@pytest.mark.parametrize("keywords", KINDS, ids=str)
def test_a_rejected_batch_changes_nothing(table, keywords):
    X, y, keywords = rows_for(table, keywords)
    stream, expected = (
        Stream(**keywords).update(X[:99], y[:99]).update(X[99], y[99]) for _ in "ab"
    )
    spoiled = np.where(np.arange(200)[:, None] == 150, np.nan, X)
    for rows in (
        (spoiled, y + 7),
        (spoiled[150], y[0]),
        (X[0], np.nan),
        (X[0], None),
        (X[:, 1:], y),
        (X, y[1:]),
        (X, y, -y * y - 1),
    ):
        with pytest.raises((ValueError, TypeError)):
            stream.update(*rows)
    assert_array_equal(stream.update(X, y).model.coef, expected.update(X, y).model.coef)


def test_a_batch_that_diverges_is_rejected(table):
    X, y = table
    stream = Stream(learning_rate=0.01).update(X, y)
    before = stream.model.coef
    for rows in ((1e3 * X, y), (1e9 * X[0], y[0])):
        with pytest.raises(fastgd.DivergenceError):
            stream.update(*rows)
    assert_array_equal(stream.model.coef, before)


@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_wide_dense_rows_with_offsets_and_a_wild_first_target(random, loss):
    X = random.normal(size=(8000, 1030))
    y = 500 + X @ random.normal(size=1030) / 32 + 0.3 * random.normal(size=8000)
    X, spoiled = X + 3, np.append(600, y[1:])
    model = fed(X, spoiled, 8000, loss=loss).model
    assert np.mean((model.predict(X) - y) ** 2) < 0.15
    assert_allclose(fed(X, spoiled, 100, loss=loss).model.coef, model.coef, atol=1e-6)


def test_a_wild_first_row_fades(random):
    X = random.normal(size=(10_000, 5))
    y = X @ np.arange(5) + random.normal(size=10_000)
    model = Stream(loss="huber").update(X, np.append(1e8, y[1:])).model
    assert_allclose(model.coef, np.arange(5), atol=0.05)
    X[0, 4] = 9999 * np.sign(y[0])
    assert excess(Stream(loss="logistic").update(X, y > 0).model, X, y > 0) < 0.01


def test_an_update_that_is_sorted_by_class():
    X, y = raw("logistic", classes=3)
    X, y = X[np.argsort(y)], np.sort(y)
    assert excess(Stream(loss="logistic").update(X, y).model, X, y) < 0.01


def test_a_fitted_model_is_the_start(table):
    with pytest.warns(UserWarning, match="not from a Stream"):
        stream = Stream(init=(model := fastgd.fit(*table)))
    assert_allclose(stream.update(table[0][0], table[1][0]).model.coef, model.coef, atol=0.5)


@pytest.mark.parametrize("classes", [2, 3])
def test_wide_rows_learn_the_same_dense_or_sparse(random, classes):
    X = random.normal(size=(300, 1100)) * random.exponential(size=1100)
    y = X[:, :classes].argmax(axis=1)
    dense, compressed = (
        fastgd.Stream(loss="logistic", l2=1e-3, l1=1e-4, fit_intercept=False).update(each, y).model
        for each in (X, sparse.csr_array(X))
    )
    assert dense.coef.any()
    assert_allclose(dense.coef, compressed.coef, rtol=1e-7, atol=1e-12)


def test_large_batches_that_turn_ill_conditioned_stay_exact(random):
    X = random.normal(size=(3000, 3))
    X[1000:] += 1e6 * random.normal(size=(2000, 1))
    y = X @ [1, -2, 1.5] + random.normal(size=3000)
    stream = fastgd.Stream()
    for rows in np.split(np.arange(3000), 6):
        stream.update(X[rows], y[rows])
    assert_allclose(stream.model.coef, fastgd.fit(X, y).coef, rtol=1e-8)
