"""Frames as features."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastgd
from fastgd.tables import tallies
from tests.samples import design, houses, least_squares


def kinds(model):
    return {column.name: column.kind for column in model.schema.columns}


def test_a_mixed_frame(solver):
    frame, new = houses(), houses(9, seed=1)
    before = frame.copy()
    model = fastgd.fit(frame, "price", solver=solver, tol=1e-14)
    assert_allclose(model.predict(new), least_squares(frame, new), rtol=1e-5)
    assert model.feature_names[:3] == ["area", "rooms", "city=Köln"]
    assert list(kinds(model).values()) == [
        "identifier",
        "number",
        "number",
        "text",
        "boolean",
        "date",
        "target",
    ]
    assert f"filled with the mean, {frame.rooms.mean():g}" in str(model.schema)
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype(object),
        lambda frame: frame.astype(str),
        lambda frame: frame.astype({"city": "category"}),
        lambda frame: frame.assign(sold=frame.sold.dt.date),
        lambda frame: frame.assign(sold=frame.sold.dt.tz_localize("UTC").dt.tz_convert("+05:30")),
        lambda frame: frame.set_index(np.zeros(len(frame))),
    ],
)
def test_dtypes_do_not_matter(change):
    frame = houses()
    assert_allclose(fastgd.fit(change(frame), "price").predict(frame), least_squares(frame))
    assert_allclose(fastgd.fit(frame, "price").predict(change(frame)), least_squares(frame))


def test_target_by_position_or_beside_the_frame():
    frame = houses()
    for X, y in ((frame, -1), (frame, 6), (frame.drop(columns="price"), frame.price)):
        assert_allclose(fastgd.fit(X, y).predict(frame), least_squares(frame))


def test_a_new_level_counts_as_the_average():
    frame = houses()
    model = fastgd.fit(frame, "price")
    row = frame.iloc[[3], ::-1].assign(city="Oslo", note="x")
    with pytest.warns(UserWarning, match='"city".*"Oslo"'):
        [prediction] = model.predict(row)
    as_each = least_squares(frame, frame.iloc[[3] * len(frame)].assign(city=frame.city.values))
    assert prediction == pytest.approx(as_each.mean())
    assert model.predict(row.assign(city="lyon ")) == model.predict(row.assign(city="Lyon"))
    with pytest.raises(ValueError, match=r'lacks.*"area"'):
        model.predict(frame.drop(columns="area"))


def test_penalties_see_every_indicator():
    frame = houses()
    expected = fastgd.fit(design(frame), frame.price, l2=0.3)
    assert_allclose(fastgd.fit(frame, "price", l2=0.3).coef, expected.coef)


def test_rows_without_a_target_are_left_out_and_counted():
    frame = houses()
    frame.loc[:4, "price"] = np.nan
    model = fastgd.fit(frame, "price")
    assert (model.schema.rows, model.schema.skipped) == (75, 5)
    assert_allclose(model.predict(frame), least_squares(frame[5:], frame))


def test_weights_equal_repeats():
    frame = houses().drop(columns="id").assign(times=np.arange(80) % 4)
    repeated = frame.loc[frame.index.repeat(frame.times)]
    for weights, drop in (("times", None), (frame.times, "times")):
        model = fastgd.fit(frame, "price", sample_weight=weights, drop=drop)
        assert_allclose(model.predict(frame), least_squares(repeated, frame))


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], ["a", "b", "c"]])
def test_text_and_boolean_targets_are_classified(labels):
    frame = houses()
    y = np.array(labels)[pd.qcut(frame.price, len(labels), labels=False)]
    model = fastgd.fit(frame.assign(price=y), "price", l2=0.01)
    expected = fastgd.fit(design(frame), y, loss="logistic", l2=0.01)
    assert_array_equal(model.predict(frame), expected.predict(design(frame)))
    assert_allclose(model.predict_proba(frame), expected.predict_proba(design(frame)))


def test_many_levels_are_sparse(random):
    shops = random.integers(3000, size=30_000)
    y = shops % 17 + random.normal(size=len(shops))
    frame = pd.DataFrame({"shop": shops, "y": y})
    model = fastgd.fit(frame, "y", text="shop")
    assert model.status == "converged"
    assert_allclose(model.predict(frame), frame.groupby("shop").y.transform("mean"), atol=1e-2)


def test_too_many_levels(monkeypatch):
    monkeypatch.setattr(tallies, "MOST_LEVELS", 20)
    frame = houses()
    assert kinds(fastgd.fit(frame, "price"))["id"] == "identifier"
    with pytest.raises(ValueError, match=r'"id".*limit'):
        fastgd.fit(frame.assign(id=[f"s{i % 25}" for i in range(80)]), "price")


def test_validation_and_init_take_tables():
    frame, new = houses(), houses(30, seed=1)
    model = fastgd.fit(frame, "price", validation=(new, "price"))
    assert model.status == "converged"
    more = frame.assign(city=frame.city.replace("Lyon", "Nice"))
    assert_allclose(fastgd.fit(more, "price", init=model).predict(more), least_squares(more))


@pytest.mark.parametrize(
    ("change", "keywords", "message"),
    [
        ({"area": [1.5] * 79 + ["1.2.3"]}, {}, 'row 79, column "area": "1.2.3" is not a number'),
        ({"area": [1.5] * 79 + [np.inf]}, {}, 'row 79, column "area"'),
        ({"area": ["unknown"] * 60 + list(range(20))}, {}, "missing='unknown'"),
        ({"area": [f"{i} kg" for i in range(80)]}, {}, "Remove the unit"),
        ({"area": ["$5", "€5"] * 40}, {}, "another currency"),
        ({"sold": ["01/02/2020", "03/04/2020"] * 40}, {}, "date_format='%d/%m/%Y'"),
        ({"garden": ["true", "false"] * 39 + ["ture", "true"]}, {}, '"ture" is not true or false'),
        ({"area": [f"USD {i}.50" for i in range(80)]}, {}, "Remove the unit"),
        ({"price": [f"p{i}" for i in range(80)]}, {}, "different text in most rows"),
        ({"price": np.nan}, {}, "no rows with a value"),
        ({"price": ["a", "b"] * 40}, {"loss": "squared"}, "holds text"),
        ({}, {"loss": "poisson"}, 'column "price": it is negative'),
        ({}, {"sample_weight": "rooms"}, "the weight is empty"),
        ({}, {"drop": ["aera"]}, 'no column "aera"'),
        ({}, {"drop": list(range(6))}, "no column to learn from"),
    ],
)
def test_mistakes_name_their_place(change, keywords, message):
    with pytest.raises(ValueError, match=message):
        fastgd.fit(houses().assign(**change), "price", **keywords)


@pytest.mark.parametrize("seed", range(4))
def test_levels_that_lack_a_class_stay_finite(seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"city": random.zipf(1.5, 5000) % 400, "x": random.normal(size=5000)})
    with pytest.warns(UserWarning, match="lack a class.*l2"):
        model = fastgd.fit(frame.assign(y=random.choice(list("abcd"), 5000)), "y", text="city")
    assert model.status == "converged" and abs(model.coef).max() < 1000
    assert abs(model.intercept).max() < 1


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([f"{2000 + i // 12}-{i % 12 + 1:02}" for i in range(80)], "date"),
        (pd.to_timedelta(np.arange(80), "h"), "duration"),
        (["1.2.10", "1.3.11"] * 40, "text"),
        (["true", "false", "unknown", "true"] * 20, "text"),
        ([f"PC {i}" if i % 4 == 0 else str(i) for i in range(80)], "identifier"),
        (["1,20,000.5", "$1,100"] * 40, "number"),
    ],
)
def test_kinds(values, kind):
    assert kinds(fastgd.fit(houses().assign(id=values), "price", decimal="."))["id"] == kind
