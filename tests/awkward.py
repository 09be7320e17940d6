"""Seeded random problems with the faults of real data."""

import numpy as np

import fastgd

LOSSES = [
    "squared",
    "logistic",
    "softmax",
    "poisson",
    "huber",
    "quantile",
    "hinge",
    "squared_hinge",
]


def problem(seed):
    """Return X, y and the keywords of a fit."""
    random = np.random.default_rng(seed)

    def sometimes(chance=0.3):
        return random.random() < chance

    name = LOSSES[seed % len(LOSSES)]
    rows, columns = random.choice([12, 40, 200, 1000, 3000]), random.choice([1, 2, 3, 5, 8, 17, 30])
    X = (
        random.standard_t(1.5, (rows, columns))
        if sometimes()
        else random.normal(size=(rows, columns))
    )
    if sometimes():
        X += 3 * random.normal(size=(rows, 1))
    if columns > 1 and sometimes():  # nearly or exactly collinear
        X[:, 1] = X[:, 0] + random.choice([0, 1e-9, 1e-7, 1e-5, 1e-3]) * random.normal(size=rows)
    if sometimes():  # a rare flag
        X[:, -1] = np.isin(np.arange(rows), random.integers(0, rows, random.integers(1, 4)))
    if columns > 4 and sometimes():  # a full set of dummies
        X[:, 2:5] = np.eye(3)[random.integers(0, 3, rows)]

    signal = X @ random.normal(size=(columns, 3)) / np.sqrt(columns) * random.choice([0.1, 1, 4])
    noise = random.standard_t(2, rows) * random.choice([0, 1e-6, 0.1, 1, 1, 1])
    if name == "softmax":
        y = (signal + random.gumbel(size=signal.shape)).argmax(axis=1)
        y[:3] = 0, 1, 2
    elif name in ("logistic", "hinge", "squared_hinge"):
        y = signal[:, 0] + random.logistic(size=rows) > random.choice([0, 0, 3])
        y[:2] = False, True
    elif name == "poisson":
        y = random.poisson(np.exp(np.clip(signal[:, 0], -6, 6) + random.choice([-2, 0, 8])))
        y[0] += 1
    else:
        y = signal[:, 0] + noise + random.choice([0, 0, 1000])
    unit = 10.0 ** random.integers(-5, 6) if name in ("squared", "huber", "quantile") else 1

    if sometimes(0.15):  # one wild cell
        X[random.integers(rows), 0] = 10.0 ** random.integers(3, 9)
    if sometimes():
        X += 10.0 ** random.uniform(0, 4, columns) * (random.random(columns) < 0.5)
    if sometimes(0.5):
        X *= 10.0 ** random.uniform(-5, 5, columns)
    loss = {
        "softmax": "logistic",
        "huber": fastgd.Huber(unit * random.choice([0.01, 1.0])),
        "quantile": fastgd.Quantile(random.choice([0.05, 0.5, 0.7])),
    }.get(name, name)
    keywords = {
        "loss": loss,
        "l2": random.choice([0, 0, 1e-8, 1e-4, 0.1]),
        "l1": random.choice([0, 0, 0, 1e-5, 1e-2]),
        "fit_intercept": not sometimes(0.15),
        "sample_weight": 10.0 ** random.uniform(-4, 4, rows) if sometimes() else None,
    }
    return X.astype(np.float32 if sometimes(0.2) else np.float64), y * unit, keywords
