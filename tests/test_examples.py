"""The examples, and the code in the manual."""

import re
from pathlib import Path

import numpy as np
import pytest

from examples import line, robust, steam
from fastgd import datasets, reference

ROOT = Path(__file__).parents[1]


def test_steam_recipe_stops_far_short(data, capsys):
    steam.main(data / "zhengqi_train.txt")
    for row in capsys.readouterr().out.splitlines()[-3:]:
        _, fewest, _, most, least, _, worst, stopped, _, default, converged = row.split()
        assert 60 <= int(fewest) <= 121 and 147 <= int(most) <= 220
        assert 0.14 <= float(least) <= 0.192 <= float(worst) <= 0.3
        assert (stopped, default, converged) == ("stopped", "0.107326", "converged")


def test_steam_without_the_file(capsys):
    steam.main()
    assert capsys.readouterr().out.count("converged") == 3


def test_robust_loss_claims_no_global_minimum(capsys):
    robust.main()
    text = capsys.readouterr().out
    slopes = [round(float(row.split()[1])) for row in text.splitlines()[3:7]]
    assert slopes == [-3, -3, 2, 2]
    assert "converged" not in text and "local minimum" in text


def test_line(tmp_path, capsys):
    line.main(tmp_path)
    X, y = datasets.line()
    expected = [
        reference.batch(X, y, [0.005] * 10_000),
        reference.minibatch(X, y, [0.001] * 2000, 2),
        reference.sgd(X, y, [0.0005] * 1000),
        reference.normal(X, y),
    ]
    for row, fit in zip(capsys.readouterr().out.splitlines()[1:], expected, strict=True):
        name, slope, intercept, _, _ = row.split()
        np.testing.assert_allclose([float(slope), float(intercept)], np.append(*fit), atol=1e-6)
        assert (tmp_path / f"line_{name}.png").stat().st_size > 10_000


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_manual_runs_and_its_links_lead_somewhere(page):
    text, names = page.read_text("utf-8"), {}
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(block, names)
    for link in re.findall(r"\]\(([^):#]+)[^)]*\)", text):
        assert (page.parent / link).exists(), link
