"""Every feature through every interface, on shapes that nothing was tuned to.

``OPTIMA`` are timed to the same accuracy, as in ``contests``. ``RACES`` do the same work on both
sides.
"""

import functools
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy import special
from sklearn import compose, impute, linear_model, pipeline, preprocessing
from threadpoolctl import threadpool_limits

import fastgd
from fastgd import reference
from fastgd.sklearn import GDClassifier, GDRegressor

LAYOUTS = {
    "": lambda X: X,
    "float32": lambda X: X.astype(np.float32),
    "integers": lambda X: (3 * X).astype(np.int64),
    "column-major": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
}
SHAPES = [
    (10, 1),
    (1000, 3),
    (300_000, 1),
    (10_000_000, 3),
    (100_000, 17),
    (20_000, 257),
    (200, 257),
]


@functools.lru_cache(maxsize=1)
def rows_of(rows, columns, loss="squared", classes=2, layout=""):
    """Return columns that share one factor, and a target that suits the loss."""
    random = np.random.default_rng(rows + columns)
    X = LAYOUTS[layout](random.normal(size=(rows, columns)) + 0.7 * random.normal(size=(rows, 1)))
    scores = X @ random.normal(size=(columns, classes))
    scores /= scores.std(axis=0)
    if loss in ("logistic", "hinge", "squared_hinge"):
        return X, (1.5 * scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    if loss == "poisson":
        return X, random.poisson(special.expit(scores[:, 0]) * 6).astype(float)
    return X, scores[:, 0] + 0.5 * random.normal(size=rows)


def _optimum(rows, columns, loss="squared", classes=2, layout="", **penalties):
    X, y = rows_of(rows, columns, loss, classes, layout)
    loss = fastgd.Quantile(0.5) if loss == "quantile" else loss
    return (
        X,
        y,
        {"loss": loss, **({"l2": 1e-3} if loss != fastgd.Quantile(0.5) else {}), **penalties},
    )


OPTIMA = {
    **{
        f"{loss} {rows}x{columns}": partial(_optimum, rows, columns, loss)
        for loss in ("squared", "logistic")
        for rows, columns in SHAPES
    },
    **{
        f"{loss} 100000x17 {layout}": partial(_optimum, 100_000, 17, loss, layout=layout)
        for loss in ("squared", "logistic")
        for layout in list(LAYOUTS)[1:]
    },
    **{
        f"{loss} {rows}x{columns}": partial(_optimum, rows, columns, loss)
        for loss in ("poisson", "hinge", "squared_hinge", "quantile")
        for rows, columns in ((1000, 3), (100_000, 17), (20_000, 257))
    },
    **{
        f"lasso {rows}x{columns}": partial(_optimum, rows, columns, l1=0.01, l2=0.0)
        for rows, columns in ((1000, 3), (100_000, 17), (20_000, 257), (200, 257))
    },
    **{
        f"softmax {rows}x{columns}, {classes} classes": partial(
            _optimum, rows, columns, "logistic", classes
        )
        for rows, columns, classes in (
            (1000, 3, 3),
            (100_000, 17, 3),
            (20_000, 17, 100),
            (20_000, 257, 10),
            (150, 4, 3),
            (1800, 64, 10),
            (500, 1000, 5),
        )
    },
    **{
        f"{loss} 3000x700": partial(_optimum, 3000, 700, loss)
        for loss in ("squared", "logistic", "poisson", "hinge")
    },
    "hinge 500x30": partial(_optimum, 500, 30, "hinge"),
    "squared 3000x5000": partial(_optimum, 3000, 5000, l2=0.1),
    "logistic 3000x5000": partial(_optimum, 3000, 5000, "logistic", l2=0.1),
}


def _quietly(function, *arguments, **keywords):
    with warnings.catch_warnings(action="ignore"):
        return function(*arguments, **keywords)


def sgd(rows, columns, loss="squared", classes=2, layout="", threads=None, l1=0.0):
    X, y = rows_of(rows, columns, loss, classes, layout)
    epochs, rate = int(np.clip(3e5 / rows, 2, 200)), 0.001 / columns
    kind = linear_model.SGDRegressor if loss in ("squared", "huber") else linear_model.SGDClassifier
    name = {"squared": "squared_error", "logistic": "log_loss"}.get(loss, loss)
    options = {"penalty": "l1" if l1 else None, "learning_rate": "constant", "eta0": rate}
    peer = kind(
        name, tol=None, max_iter=epochs, **options, **({"n_jobs": 2} if classes > 2 else {})
    )
    keywords = {"solver": "sgd", "learning_rate": rate, "max_epochs": epochs, "tol": None, "l1": l1}
    loss = fastgd.Huber(0.1) if loss == "huber" else loss
    return partial(fastgd.fit, X, y, loss=loss, threads=threads, **keywords), partial(
        peer.fit, X, y
    )


def minibatch(rows, columns, size):
    X, y = rows_of(rows, columns)
    keywords = {"learning_rate": 1e-4, "max_epochs": 3, "tol": None, "batch_size": size}
    peer = lambda: reference.minibatch(X, y, [1e-4] * 3, size, reference.shuffles(rows, 0))  # noqa: E731
    return partial(fastgd.fit, X, y, solver="minibatch", **keywords), peer


def rule(update):
    import torch

    X, y = rows_of(100_000, 17, layout="float32")
    rows, targets = torch.from_numpy(X), torch.from_numpy(y).float()
    kinds = {
        "momentum": partial(torch.optim.SGD, momentum=0.9),
        "nesterov": partial(torch.optim.SGD, momentum=0.9, nesterov=True),
        "adagrad": torch.optim.Adagrad,
        "rmsprop": torch.optim.RMSprop,
        "adam": torch.optim.Adam,
    }

    def peer():
        layer = torch.nn.Linear(17, 1)
        optimiser = kinds[update](layer.parameters(), lr=1e-3)
        for batch in torch.randperm(len(X)).split(1024):
            optimiser.zero_grad()
            torch.nn.functional.mse_loss(layer(rows[batch])[:, 0], targets[batch]).backward()
            optimiser.step()

    keywords = {"learning_rate": 1e-3, "max_epochs": 1, "tol": None, "batch_size": 1024}
    return partial(fastgd.fit, X, y, solver="minibatch", update=update, **keywords), peer


def estimator(rows, columns, loss, threads=None):
    X, y = rows_of(rows, columns, loss)
    ours, peer = GDRegressor(l2=1e-3), linear_model.Ridge(1e-3 * rows)
    if loss == "logistic":
        ours = GDClassifier(l2=1e-3)
        peer = linear_model.LogisticRegression(C=1e3 / rows, solver="newton-cholesky")

    def theirs():
        with threadpool_limits(threads):
            peer.fit(X, y)

    return partial(ours.set_params(threads=threads).fit, X, y), theirs if threads else partial(
        peer.fit, X, y
    )


def predict(rows, columns, loss="squared", layout="", method="predict", wrapped=False):
    X, y = rows_of(max(rows, 1000), columns, loss, 2, layout)
    kinds = {
        "squared": (GDRegressor, linear_model.Ridge),
        "logistic": (GDClassifier, linear_model.LogisticRegression),
    }
    ours, peer = (kind().fit(X[:1000], y[:1000]) for kind in kinds[loss])
    return partial(getattr(ours if wrapped else ours.model_, method), X[:rows]), partial(
        getattr(peer, method), X[:rows]
    )


def mixed_frame(rows, levels, predicting=False):
    X, y = rows_of(rows, 6)
    random = np.random.default_rng(0)
    frame = pd.DataFrame(np.where(random.random(X.shape) < 0.02, np.nan, X)).add_prefix("x")
    for name in "ab":
        frame[name] = np.char.add("level ", np.arange(levels).astype(str))[
            random.integers(levels, size=rows)
        ]
    encode = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(), ["a", "b"]), remainder=impute.SimpleImputer()
    )
    peer, table = pipeline.make_pipeline(encode, linear_model.Ridge(1e-3 * rows)), frame.assign(y=y)
    ours = partial(fastgd.fit, table, "y", l2=1e-3)
    if predicting:
        return partial(ours().predict, frame[:predicting]), partial(
            peer.fit(frame, y).predict, frame[:predicting]
        )
    return ours, partial(peer.fit, frame, y)


def stream(step, columns, loss="squared", wrapped=False, **keywords):
    """About 200 updates, or 2,000 of single rows, and then the model."""
    count = 2000 if step == 1 else min(200, 200_000 // step)
    X, y = rows_of(count * step, columns, loss)
    parts = list(zip(np.split(X, count), np.split(y, count), strict=True))
    options = {"classes": [0, 1]} if loss == "logistic" else {}

    def ours():
        if wrapped:
            learner = (GDClassifier if options else GDRegressor)()
            return [learner.partial_fit(*part) for part in parts][-1].coef_
        learner = fastgd.Stream(loss=loss, **keywords)
        return [learner.update(*part) for part in parts][-1].model

    def peer():
        learner = (
            linear_model.SGDClassifier("log_loss")
            if options
            else linear_model.SGDRegressor(eta0=1e-3)
        )
        for part in parts:
            learner.partial_fit(*part, **options)

    return ours, peer


RACES = {
    **{f"sgd {r}x{c}": (partial(sgd, r, c), "SGDRegressor") for r, c in [*SHAPES, (2000, 5000)]},
    **{
        f"sgd 100000x17 {layout}": (partial(sgd, 100_000, 17, layout=layout), "SGDRegressor")
        for layout in list(LAYOUTS)[1:]
    },
    "sgd 100000x17, one thread": (partial(sgd, 100_000, 17, threads=1), "SGDRegressor"),
    "sgd 100000x17, l1": (partial(sgd, 100_000, 17, l1=1e-4), "SGDRegressor"),
    "sgd 100000x17, huber": (partial(sgd, 100_000, 17, "huber"), "SGDRegressor"),
    **{
        f"sgd 100000x17, {loss}": (partial(sgd, 100_000, 17, loss), "SGDClassifier")
        for loss in ("logistic", "hinge", "squared_hinge")
    },
    **{
        f"sgd 20000x17, {classes} classes": (
            partial(sgd, 20_000, 17, "logistic", classes),
            "SGDClassifier",
        )
        for classes in (3, 100)
    },
    **{
        f"batches of {size}, {r}x{c}": (partial(minibatch, r, c, size), "NumPy")
        for r, c, size in [
            (20_000, 17, 2),
            (300_000, 17, 256),
            (300_000, 17, 65_536),
            (20_000, 257, 256),
            (4000, 5000, 64),
        ]
    },
    **{
        f"{name}, batches of 1024": (partial(rule, name), "PyTorch")
        for name in list(fastgd.updates.NAMED)[1:]
    },
    **{
        f"estimator, {loss} {r}x{c}{', one thread' * bool(t)}": (
            partial(estimator, r, c, loss, t),
            "scikit-learn",
        )
        for loss in ("squared", "logistic")
        for r, c, t in ((10, 1, None), (100_000, 17, None), (100_000, 17, 1))
    },
    "predict 1x38": (partial(predict, 1, 38), "Ridge"),
    "predict 1x38, estimator": (partial(predict, 1, 38, wrapped=True), "Ridge"),
    "predict 1x38, classes": (partial(predict, 1, 38, "logistic"), "LogisticRegression"),
    "predict 1000000x38": (partial(predict, 10**6, 38), "Ridge"),
    **{
        f"predict 300000x17 {layout}": (partial(predict, 300_000, 17, layout=layout), "Ridge")
        for layout in list(LAYOUTS)[1:]
    },
    "probabilities 300000x17": (
        partial(predict, 300_000, 17, "logistic", method="predict_proba"),
        "LogisticRegression",
    ),
    **{
        f"mixed frame, {rows} rows, {levels} levels": (
            partial(mixed_frame, rows, levels),
            "a Pipeline",
        )
        for rows, levels in ((100, 3), (300_000, 10), (300_000, 5000))
    },
    **{
        f"mixed frame, predict {rows} rows": (partial(mixed_frame, 300_000, 10, rows), "a Pipeline")
        for rows in (1, 300_000)
    },
    **{
        f"stream, {loss}, {step}x{columns}": (partial(stream, step, columns, loss), "partial_fit")
        for loss in ("squared", "logistic")
        for step, columns in ((1, 38), (10, 17), (1000, 17), (10_000, 38), (1000, 257), (50, 5000))
    },
    "stream, set rate, 1x38": (partial(stream, 1, 38, learning_rate=1e-3), "partial_fit"),
    "stream, set rate, 10x17": (partial(stream, 10, 17, learning_rate=1e-3), "partial_fit"),
    "stream, set rate, 10000x38": (partial(stream, 10_000, 38, learning_rate=1e-3), "partial_fit"),
    **{
        f"partial_fit, {loss}, 1x38": (partial(stream, 1, 38, loss, True), "partial_fit")
        for loss in ("squared", "logistic")
    },
}


def runners(name):
    ours, peer = _quietly(RACES[name][0])
    return (
        {"fastgd": partial(_quietly, ours), "peer": partial(_quietly, peer)}
        if "predict" not in name
        else {"fastgd": ours, "peer": peer}
    )
