"""``fastgd compare``."""

import json

import numpy as np
import pytest

from fastgd.cli import main

ROWS = [(1.5, 2, 7.25), (2.5, 1, 8), (4, 5, 14.5), (5, 3, 13), (7.25, 9, 24)]
TEST = [(1, 1), (10, 2.5)]


def text(rows, header, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in [*header, *rows])


CLEAN = text(ROWS, ["aby"])


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, train=None, test=None, encoding="utf-8"):
        files = []
        if train is not None:
            (tmp_path / "train.csv").write_bytes(train.encode(encoding))
            files = ["train.csv"]
        if test is not None:
            (tmp_path / "test.csv").write_bytes(test.encode(encoding))
            files += ["--test", "test.csv"]
        return main(["compare", *files, *map(str, arguments)]), *capsys.readouterr()

    return run


def predictions(solver="normal"):
    return np.loadtxt(f"results/predictions_{solver}.csv", skiprows=1)


def test_with_no_file(run, tmp_path):
    code, out, _ = run()
    assert code == 0 and out.count("converged") == 4
    assert len(predictions("sgd")) == 1925
    assert (tmp_path / "results" / "loss_curves.png").read_bytes().startswith(b"\x89PNG")


def test_steam(run, data):
    train, test = data / "zhengqi_train.txt", data / "zhengqi_test.txt"
    code, out, _ = run(train, "--target", "target", "--test", test)
    assert code == 0 and out.count("0.107325") == 4
    table, new = np.loadtxt(train, skiprows=1), np.loadtxt(test, skiprows=1)
    w = np.linalg.lstsq(np.column_stack([table[:, :-1], np.ones(2888)]), table[:, -1])[0]
    np.testing.assert_allclose(predictions(), new @ w[:-1] + w[-1], atol=1e-11)
    for solver in ("batch", "minibatch", "sgd"):
        np.testing.assert_allclose(predictions(solver), predictions(), atol=5e-3)


FORMS = {
    "clean": (CLEAN, text(TEST, ["ab"]), []),
    "windows": ("\ufeff" + CLEAN.replace("\n", "\r\n"), text(TEST, ["ab"]), []),
    "no header": (text(ROWS, [], "  "), text(TEST, [], "\t"), []),
    "empty edges": ("\n" + CLEAN.replace("\n", ",\n") + ",,,\n\n", text(TEST, []), []),
    "reordered": (CLEAN, text([row[::-1] for row in TEST], ["ba"]), []),
    "row numbers": (
        text([(i, *row) for i, row in enumerate(ROWS)], [["", *"aby"]]),
        text(TEST, []),
        [],
    ),
    "text that is not needed": (CLEAN, text([("x", *row) for row in TEST], [["id", "a", "b"]]), []),
    "target first": (text([(y, a, b) for a, b, y in ROWS], []), text(TEST, []), ["--target", 0]),
    "decimal commas": (
        text(ROWS, ["aby"], ";").replace(".", ","),
        text(TEST, ["ab"], ";").replace(".", ","),
        ["--decimal", ","],
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_one_table(run, form):
    train, test, arguments = FORMS[form]
    assert run(*arguments, train=train, test=test)[0] == 0
    table = np.array(ROWS)
    w = np.linalg.lstsq(np.column_stack([table[:, :2], np.ones(5)]), table[:, 2])[0]
    np.testing.assert_allclose(predictions(), TEST @ w[:2] + w[2])


@pytest.mark.parametrize(
    ("arguments", "files", "message"),
    [
        (["absent.csv"], {}, "absent.csv"),
        ([], {"train": ""}, "no rows"),
        ([], {"train": CLEAN.replace("14.5", "1.2.3")}, 'line 4, column "y": "1.2.3" is not'),
        ([], {"train": CLEAN.replace("b", "a ")}, 'two columns named "a"'),
        (["--target", "z"], {"train": CLEAN}, 'no column "z"'),
        ([], {"train": CLEAN, "test": text(TEST, ["ac"])}, "lacks"),
        (["--learning-rate", 10], {"train": CLEAN}, "would be stable"),
    ],
)
def test_mistakes_get_one_line(run, arguments, files, message):
    code, _, error = run(*arguments, **files)
    assert code == 1 and message in error and error.count("\n") == 1


def test_an_input_is_never_overwritten(run, tmp_path):
    (given := tmp_path / "predictions_sgd.csv").write_text(CLEAN)
    assert run(given, "--test", given, "--out", tmp_path)[0] == 1
    assert given.read_text() == CLEAN


def test_cross_validated_error(run):
    code, out, _ = run("--json", "--folds", 5, train=CLEAN)
    table = np.array(ROWS)
    A, y = np.column_stack([table[:, :2], np.ones(5)]), table[:, 2]
    hat = A @ np.linalg.pinv(A)  # five folds of five rows leave one out at a time
    expected = np.mean(((y - hat @ y) / (1 - hat.diagonal())) ** 2)
    assert code == 0
    assert [row["cv_mse"] for row in json.loads(out)["solvers"]] == pytest.approx(
        [expected] * 4, 0.02
    )
