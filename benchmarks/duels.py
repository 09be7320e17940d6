"""Races at a set rate for sparse rows, Adam and users' losses, each against one rival."""

import math
import warnings
from functools import partial

from sklearn import linear_model

import fastgd

from .contests import SKEWED, skewed
from .races import table

fit = partial(fastgd.fit, learning_rate=0.01, max_epochs=5, tol=None)
COPIES = {
    "squared": fastgd.Loss(lambda p, y: 0.5 * (p - y) ** 2, lambda p, y: p - y),
    "logistic": fastgd.Loss(
        lambda p, y: math.log1p(math.exp(-y * p)), lambda p, y: -y / (1 + math.exp(y * p))
    ),
}


def sparse_sgd(shape):
    X, y = skewed(*SKEWED[shape])
    settings = {
        "alpha": 1e-5,
        "learning_rate": "constant",
        "eta0": 0.01,
        "tol": None,
        "max_iter": 5,
    }

    def peer():
        with warnings.catch_warnings(action="ignore"):
            return linear_model.SGDClassifier("log_loss", **settings).fit(X, y)

    return {"fastgd": partial(fit, X, y, solver="sgd", loss="logistic", l2=1e-5), "peer": peer}


def more_columns():
    narrow, wide = (skewed(*SKEWED["500kx47k"], spread) for spread in (1, 10))
    sgd = partial(fit, solver="sgd", loss="logistic", l2=1e-5)
    return {"fastgd": partial(sgd, *wide), "peer": partial(sgd, *narrow)}


def adam(size):
    import torch

    X, y = (part[:100_000] for part in table("400kx100", "float32", "squared"))
    rows, targets = torch.from_numpy(X), torch.from_numpy(y)

    def peer():
        layer = torch.nn.Linear(X.shape[1], 1)
        optimiser = torch.optim.Adam(layer.parameters(), 0.01, fused=True)
        for _ in range(2):
            order = torch.randperm(len(X))
            for batch, wanted in zip(
                rows[order].split(size), targets[order].split(size), strict=True
            ):
                optimiser.zero_grad()
                torch.nn.functional.mse_loss(layer(batch)[:, 0], wanted).backward()
                optimiser.step()

    ours = partial(fit, X, y, solver="minibatch", batch_size=size, update="adam", max_epochs=2)
    return {"fastgd": ours, "peer": peer}


def own_loss(name, **keywords):
    X, y = table("1Mx38", "float64", name)
    y = 2 * y - 1 if name == "logistic" else y
    runners = {
        who: partial(fit, X, y, loss=loss, **keywords)
        for who, loss in [("fastgd", COPIES[name]), ("peer", name)]
    }
    runners["peer"]()  # compile
    return runners


DUELS = {
    **{
        f"sparse logistic SGD, {shape}": (partial(sparse_sgd, shape), "SGDClassifier")
        for shape in SKEWED
    },
    "the first with ten times the columns": (more_columns, "itself as it was"),
    **{f"Adam, batches of {size}": (partial(adam, size), "PyTorch") for size in (32, 256)},
    **{
        f"own {name} loss, {solver}": (partial(own_loss, name, solver=solver), "the built-in")
        for name in COPIES
        for solver in ("sgd", "minibatch")
    },
    "own logistic loss, to 1e-6": (
        partial(own_loss, "logistic", learning_rate="auto", tol="auto", max_epochs=None),
        "the built-in",
    ),
}
