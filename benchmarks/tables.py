"""The public tables in ../shared/data, raw: text one-hot encoded, and rows with gaps dropped."""

from pathlib import Path

import numpy as np
import pandas as pd

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def _split(frame, target, drop=()):
    frame = frame.drop(columns=list(drop)).dropna()
    X = pd.get_dummies(frame.drop(columns=target)).to_numpy(np.float64)
    return np.ascontiguousarray(X), frame[target].to_numpy()


def _headless(name, target, **options):
    frame = pd.read_csv(DATA / name, header=None, **options)
    return _split(frame, frame.columns[target])


def _air():
    frame = pd.read_csv(DATA / "AirQualityUCI.csv", sep=";", decimal=",", na_values=[-200])
    return _split(frame.dropna(axis=1, how="all"), "C6H6(GT)", ["Date"])


def svmlight(name):
    from io import BytesIO

    from sklearn.datasets import load_svmlight_file

    X, y = load_svmlight_file(BytesIO((DATA / name).read_bytes().replace(b"|f ", b"")))
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X, y


def _dense(name):
    X, y = svmlight(name)
    return X.toarray(), y


def _read(name, **options):
    return pd.read_csv(DATA / name, **options)


# Each table's reader and its usual loss.
TABLES = {
    "steam": (lambda: _split(_read("zhengqi_train.txt", sep="\t"), "target"), "squared"),
    "ex1data1": (lambda: _headless("ex1data1.txt", -1), "squared"),
    "ex1data2": (lambda: _headless("ex1data2.txt", -1), "squared"),
    "ex2data1": (lambda: _headless("ex2data1.txt", -1), "logistic"),
    "wine": (lambda: _split(_read("winequality-red.csv", sep=";"), "quality"), "squared"),
    "housing": (lambda: _split(_read("housing.csv"), "median_house_value"), "squared"),
    "hour": (
        lambda: _split(_read("hour.csv"), "cnt", ["instant", "dteday", "casual", "registered"]),
        "poisson",
    ),
    "mpg": (lambda: _headless("auto-mpg.data", 0, sep=r"\s+", na_values="?"), "squared"),
    "air": (_air, "squared"),
    "adult": (lambda: _headless("adult.data", -1, skipinitialspace=True), "logistic"),
    "letter": (lambda: _headless("letter-recognition.data", 0), "logistic"),
    "a9a": (lambda: _dense("a9a"), "logistic"),
    "rcv1": (lambda: _dense("rcv1_small.dat"), "logistic"),
}


def load(name):
    """Return X, y and the keywords of the table's usual fit."""
    read, loss = TABLES[name]
    return *read(), {"loss": loss, "l2": 1e-4 if loss == "logistic" else 0.0}


def nist(name):
    """Return X, y and the certified coefficients, intercept first, of a NIST StRD file."""
    lines = (DATA / "nist" / f"{name}.dat").read_text().splitlines()
    fields = [line.split() for line in lines[:60]]
    certified = [
        float(f[1]) for f in fields if len(f) == 3 and f[0][0] == "B" and f[0][1:].isdigit()
    ]
    table = np.loadtxt(lines[60:])
    X = table[:, 1:]
    if X.shape[1] == 1 and len(certified) > 2:
        X = X ** np.arange(1, len(certified))
    return X, table[:, 0], np.array(certified)
