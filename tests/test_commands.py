"""``fastgd fit``, ``predict``, ``evaluate`` and ``show``."""

import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

import fastgd
from fastgd.cli import main
from tests.samples import houses, least_squares

TRAIN, NEW = houses(), houses(20, seed=1)


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TRAIN.to_csv("train.csv", index=False)
    NEW.to_csv("new.csv", index=False)

    def run(line, status=0):
        code, (out, error) = main(line.split()), capsys.readouterr()
        assert code == status, error
        return error if status else json.loads(out) if "--json" in line else out

    return run


def test_the_four_commands(run):
    report = run("fit train.csv --target price --model m --plot fit.png")
    assert all(part in report for part in ("converged", "MSE", "R²", "city=Lyon", "identifier"))
    run("predict m new.csv --out out.csv")
    written = np.loadtxt("out.csv", skiprows=1)
    assert_array_equal(written, fastgd.load("m").predict(NEW))
    assert_allclose(written, least_squares(TRAIN, NEW))
    assert run("predict m new.csv") == Path("out.csv").read_text()
    assert run("predict m new.csv --json")["predictions"] == written.tolist()
    scores = run("evaluate m new.csv --json --plot evaluate.svg")
    assert scores["mse"] == pytest.approx(metrics.mean_squared_error(NEW.price, written))
    assert scores["mae"] == pytest.approx(metrics.mean_absolute_error(NEW.price, written))
    assert scores["r2"] == pytest.approx(metrics.r2_score(NEW.price, written))
    assert "city=Lyon" in run("show m --plot show.png")
    assert run("show m --json")["coef"] == fastgd.load("m").coef.tolist()
    assert all(Path(name).stat().st_size > 5000 for name in ("fit.png", "evaluate.svg", "show.png"))


@pytest.mark.parametrize("labels", [["=1+1", "@x, y", "-1x"], ["$a$", "b"]])
def test_classes(run, labels):
    y = np.array(labels)[pd.qcut(TRAIN.price, len(labels), labels=False)]
    TRAIN.assign(price=y, w=np.arange(80) % 3).to_csv("train.csv", index=False)
    fitted = run("fit train.csv --target price --weight w --l2 0.1 --model m --json --plot p.png")
    table = pd.read_csv(io.StringIO(run("predict m train.csv --probabilities")))
    assert not table.prediction.str.match("[=@-]").any()
    weights = {"sample_weight": np.arange(80) % 3}
    for scores in (fitted, run("evaluate m train.csv --json")):
        hits = metrics.accuracy_score(y, table.prediction.str.lstrip("'"), **weights)
        assert scores["accuracy"] == pytest.approx(hits)
        assert scores["log_loss"] == pytest.approx(
            metrics.log_loss(y, table.iloc[:, 1:], **weights)
        )


def test_options_reach_fit(run):
    options = "--loss quantile:0.3 --solver minibatch --learning-rate 1e-3 --update adam --tol none"
    fitted = run(
        f"fit train.csv {options} --max-epochs 4 --batch-size 7 --seed 3 --drop 0 sold --json"
    )
    expected = fastgd.fit(
        TRAIN,
        "price",
        loss=fastgd.Quantile(0.3),
        solver="minibatch",
        learning_rate=1e-3,
        update="adam",
        tol=None,
        max_epochs=4,
        batch_size=7,
        seed=3,
        drop=["id", "sold"],
    )
    assert_allclose(fitted["coef"], expected.coef)


def test_a_model_of_arrays(run, table):
    (model := fastgd.fit(*table)).save("m")
    np.savetxt("rows.txt", table[0])
    assert_allclose(run("predict m rows.txt --json")["predictions"], model.predict(table[0]))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv", "absent.csv: No such file"),
        ("fit train.csv --target cost", 'no column "cost"'),
        ("fit train.csv --loss logistik", 'Did you mean "logistic"'),
        ("fit train.csv --l2 -1", "l2 must be"),
        ("fit train.csv --learning-rate 5", "diverged"),
        ("fit train.csv --model ./train.csv", "overwritten"),
        ("fit train.csv --model a.png --plot a.png", "overwritten"),
        ("fit train.csv --model new.csv", "a table's name"),
        ("fit train.csv --model no/m", "No such file"),
        ("fit train.csv --plot a.txt", ".png"),
        ("fit train.csv --encoding klingon", "encoding"),
        ("fit train.csv --encoding utf-32", "not utf-32 text"),
        ("fit train.csv --memory lots", "300MB"),
        ("predict m new.csv --out new.csv", "overwritten"),
        ("predict m new.csv --out m", "overwritten"),
        ("predict m new.csv --probabilities", "logistic"),
        ("predict new.csv m", "not a fastgd model"),
        ("show .", "directory"),
    ],
)
def test_mistakes_get_one_line(run, line, message):
    run("fit train.csv --model m")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    error = run(line, status=1)
    assert message in error and error.count("\n") == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_unconverged_fit_says_so(run):
    assert "did not meet tol" in run("fit train.csv --loss huber --max-epochs 1", status=3)


@pytest.mark.parametrize(
    "line", ["--help", "fit --help", "show m", "predict m new.csv", "evaluate m new.csv"]
)
def test_numba_is_not_imported(run, line):
    run("fit train.csv --model m")
    command = [sys.executable, "-X", "importtime", "-m", "fastgd", *line.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout and "fastgd.cli" in done.stderr
    assert not re.search(r"\| +(numba|sklearn)$", done.stderr, re.MULTILINE)


@pytest.mark.parametrize(("train", "test"), [("adult.data", "adult.test"), ("a9a", "a9a.t")])
def test_public_test_files(run, data, train, test):
    run(f"fit {data / train} --loss logistic --l2 1e-4 --model m")
    scores = run(f"evaluate m {data / test} --json")
    assert scores["rows"] == 16281 and 0.845 < scores["accuracy"] < 0.86
