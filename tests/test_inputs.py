"""Bad input gets a clear error, and good input is neither changed nor copied."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import fastgd

ROUTES = [
    {},
    {"solver": "sgd"},
    {"loss": "huber"},
    {"loss": "quantile", "l1": 0.1},
    *({"solver": s, "learning_rate": 0.01} for s in ("sgd", "minibatch", "batch")),
    {"learning_rate": 0.01, "loss": "quantile", "max_epochs": 1},
    {"sample_weight": np.arange(200) != 41},
]


@pytest.mark.parametrize("keywords", ROUTES)
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_bad_cell_is_named_before_any_epoch_is_reported(table, keywords, bad):
    frame = pd.DataFrame(table[0], columns=list("abcde"))
    frame.loc[41, "d"] = bad
    with pytest.raises(ValueError, match='X, row 41, column "d"'):
        fastgd.fit(frame, table[1], callback=pytest.fail, **keywords)


def spoiled(values, index, bad):
    values = np.array(values, dtype=float if isinstance(bad, float) else object)
    values[index] = bad
    return values


X, Y = np.arange(12.0).reshape(6, 2) ** 2, np.array([0.0, 1, 0, 1, 2, 2])
REFUSED = [
    ({"y": spoiled(Y, 3, np.nan)}, "y, row 3"),
    ({"y": spoiled(Y, 3, None), "loss": "logistic"}, "y, row 3"),
    ({"y": [*"ababa", np.nan], "loss": "logistic"}, "y, row 5"),
    ({"y": "price"}, "values themselves"),
    ({"y": Y * 1e-200}, "Change the units"),
    ({"y": Y - 1, "loss": "poisson"}, "y, row 0.*poisson"),
    ({"y": 0 * Y, "loss": "poisson"}, "no minimum"),
    ({"y": Y[:5]}, "5 values, but X has 6 rows"),
    ({"y": X}, "single column"),
    ({"y": list("abcdef")}, "y, row 0.*must be a number"),
    ({"y": 0 * Y, "loss": "logistic"}, "two classes"),
    ({"y": Y + X[:, 0] / 7, "loss": "logistic"}, "continuous"),
    ({"X": X[:0], "y": Y[:0]}, "empty"),
    ({"X": X[:, :0]}, "empty"),
    ({"X": X[:, 0]}, "reshape"),
    ({"X": X * 1e200}, "row 0, column 1.*limit"),
    ({"X": X * 1e-200}, "column 0.*units"),
    ({"X": X + 1j}, "real numbers"),
    ({"X": spoiled(X, (2, 1), "x")}, "row 2, column 1"),
    ({"X": np.ma.masked_equal(X, 9)}, "row 1, column 1.*masked"),
    ({"X": [[1, 2], [3]]}, "differ in length"),
    ({"X": pd.DataFrame({"colour": [["r"], ["g"]] * 3})}, 'column "colour"'),
    ({"X": pd.DataFrame({"n": pd.array([1, 2, None, 4, 5, 6])})}, 'row 2, column "n"'),
    ({"sample_weight": spoiled(Y, 4, -1.0)}, "sample_weight, row 4"),
    ({"sample_weight": spoiled(Y, 4, np.nan)}, "sample_weight, row 4"),
    ({"sample_weight": 0 * Y}, "zero for every row"),
    ({"solver": "SGD"}, 'Did you mean "sgd"'),
    ({"solver": "normal", "loss": "logistic"}, "solves only"),
    ({"solver": "normal", "l1": 1}, "cannot apply l1"),
    ({"solver": "normal", "learning_rate": 0.1}, "takes no learning_rate"),
    ({"loss": "hinge"}, "for two classes"),
    ({"loss": "mse"}, "loss must be one of"),
    ({"loss": fastgd.Huber(0)}, "delta"),
    ({"loss": fastgd.Quantile(1)}, "between 0 and 1"),
    ({"init": [1, 2, 3]}, "init has shape"),
    ({"init": "zeros"}, "init must be"),
    ({"validation": X}, "pair"),
    ({"validation": (X[:, :1], Y)}, "validation X has 1 columns"),
    ({"validation": (X, Y + 1), "loss": "logistic", "l2": 1}, "validation y, row 4"),
    ({"learning_rate": lambda epoch: -1}, "returned -1 for epoch 0"),
    ({"alpha": 1}, "alpha"),
    *(
        ({name: value}, name)
        for name, values in {
            "l2": [-1, np.nan, "1"],
            "l1": [-1],
            "tol": [-1, "tight"],
            "learning_rate": [0, "fast", np.inf],
            "batch_size": [0, 1.5],
            "max_epochs": [0],
            "threads": [0],
            "seed": [-1, None],
            "shuffle": ["no"],
            "callback": [3],
            "device": ["tpu"],
            "update": ["newton"],
        }.items()
        for value in values
    ),
]


@pytest.mark.parametrize(("keywords", "message"), REFUSED)
def test_refusals(keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fastgd.fit(**{"X": X, "y": Y, **keywords})


def peak_memory(X, y, **keywords):
    fastgd.fit(X, y, **keywords)  # compile first
    tracemalloc.start()
    model = fastgd.fit(X, y, **keywords)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return model, peak


@pytest.mark.parametrize("rate", [{}, {"learning_rate": 0.001, "max_epochs": 2, "tol": None}])
def test_a_read_only_memory_map_is_not_copied(tmp_path, descent, rate, random):
    X = random.normal(size=(50_000, 60)).astype(np.float32)
    y = X[:, 0] + random.normal(size=len(X))
    np.save(tmp_path / "X.npy", X)
    mapped, before = np.load(tmp_path / "X.npy", mmap_mode="r"), y.copy()
    model, peak = peak_memory(mapped, y, solver=descent, **rate)
    assert peak < X.nbytes / 4
    assert (mapped == X).all() and (y == before).all()
    assert (model.coef == fastgd.fit(X, y, solver=descent, **rate).coef).all()


@pytest.mark.parametrize("form", ["column-major", "frame", "mixed frame"])
def test_other_layouts_are_copied_once(form, random):
    X = random.integers(0, 9, (100_000, 40)).astype(float)
    y = X[:, 0] + random.normal(size=len(X))
    given = np.asfortranarray(X) if form == "column-major" else pd.DataFrame(X)
    if form == "mixed frame":
        given = given.astype({0: "int8", 1: "Int64", 2: "float32"})
    model, peak = peak_memory(given, y)
    assert peak < 1.4 * X.nbytes
    assert (model.coef == fastgd.fit(X, y).coef).all()
