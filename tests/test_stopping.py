"""The user's own rules, the history and the progress bar."""

import numpy as np
import pytest

import fastgd
from fastgd import reference


def test_min_delta_stops_at_the_first_small_change(table, descent):
    settings = {"solver": descent, "learning_rate": 0.01, "tol": None}
    whole = fastgd.fit(*table, **settings).history.objective
    expected = 2 + np.argmax(abs(np.diff(whole)) < 0.01)
    model = fastgd.fit(*table, min_delta=0.01, **settings)
    assert (model.status, model.epochs) == ("stopped", expected)


@pytest.mark.parametrize("rate", ["auto", 0.01])
def test_callback_sees_each_epoch_and_can_stop(table, descent, rate):
    seen = []

    def callback(model):
        seen.append(model)
        return model.epochs == 3

    model = fastgd.fit(*table, solver=descent, learning_rate=rate, tol=None, callback=callback)
    assert (model.status, [each.epochs for each in seen]) == ("stopped", [1, 2, 3])
    for each, recorded in zip(seen, model.history, strict=True):
        assert each.objective == recorded.objective
        assert each.objective == pytest.approx(
            np.mean((each.predict(table[0]) - table[1]) ** 2) / 2
        )
        assert recorded.seconds > 0


@pytest.mark.parametrize("loss", ["squared", "quantile"])
def test_no_tol_runs_every_epoch(table, descent, loss):
    model = fastgd.fit(*table, solver=descent, loss=loss, tol=None, max_epochs=300)
    assert (model.status, model.epochs) == ("max_epochs", 300)
    assert model.objective <= fastgd.fit(*table, loss=loss).objective * (1 + 1e-12)


def test_running_out_of_epochs_warns(table):
    with pytest.warns(fastgd.ConvergenceWarning, match="ran out of epochs"):
        model = fastgd.fit(*table, solver="sgd", max_epochs=1)
    assert (model.status, model.epochs) == ("max_epochs", 1)


def test_validation_keeps_the_best_weights(random):
    X = random.normal(size=(240, 35))
    y = X[:, 0] + random.normal(size=240)
    train, held = (X[:40], y[:40]), (X[40:], y[40:])
    fits = [reference.batch(*train, [0.05] * epochs) for epochs in range(1, 60)]
    best = int(np.argmin([np.mean((held[0] @ w + b - held[1]) ** 2) for w, b in fits]))
    model = fastgd.fit(*train, learning_rate=0.05, validation=held, patience=4)
    assert (model.status, model.epochs) == ("stopped", best + 1 + 4)
    np.testing.assert_allclose(model.coef, fits[best][0])
    assert model.objective == pytest.approx(np.mean((model.predict(train[0]) - train[1]) ** 2) / 2)


def test_progress_bar_only_when_wanted(table, capsys):
    fastgd.fit(*table, solver="sgd")
    assert capsys.readouterr() == ("", "")
    fastgd.fit(*table, solver="sgd", progress=True)
    assert "objective" in capsys.readouterr().err
