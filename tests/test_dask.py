"""Dask, on worker processes."""

import json
import os
import signal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import fastgd
from fastgd import clusters
from fastgd.cli import main
from fastgd.sources.cluster import Cluster
from tests.samples import least_squares
from tests.test_big import awkward
from tests.test_stream import LOSSES, raw

pytestmark = pytest.mark.xdist_group("dask")


@pytest.fixture(scope="module")
def client():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def rounds(client, monkeypatch):
    rounds, fold = [], Cluster.fold
    monkeypatch.setattr(Cluster, "fold", lambda *arguments: rounds.append(1) or fold(*arguments))
    return rounds


@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_arrays_in_any_chunks(client, loss):
    X, y = raw(loss, 2000)
    X, y, weights = X[np.argsort(y)], np.sort(y), np.arange(2000) % 3
    lazy = da.from_array(X, ((700, 0, 1, 1299), (2, 4)))
    model = fastgd.fit(lazy, da.from_array(y, 300), loss=loss, sample_weight=weights, l2=1e-4)
    expected = fastgd.fit(X, y, loss=model.loss, sample_weight=weights, l2=1e-4)
    assert model.status == "converged"
    assert model.objective == pytest.approx(
        expected.objective, rel=1e-3 if loss in LOSSES[4:6] else 1e-6
    )
    assert_allclose(model.predict(lazy).compute(), model.predict(X))


def test_logistic_takes_few_rounds(rounds, random):
    X = random.normal(size=(100_000, 10)) @ random.normal(size=(10, 10))
    y = X @ random.normal(size=10) + random.logistic(size=len(X)) > 3
    model = fastgd.fit(da.from_array(X, (5000, 10)), da.from_array(y, 5000), loss="logistic")
    assert model.objective == pytest.approx(fastgd.fit(X, y, loss="logistic").objective, rel=1e-6)
    assert len(rounds) <= 10


def test_a_filtered_frame_with_an_empty_partition(client):
    frame = awkward()
    lazy = dd.from_pandas(frame, 6).query("price > @cut", local_dict={"cut": frame.price[600]})
    frame = frame[601:]
    for X, y in ((lazy, "band"), (lazy[["area", "price"]], lazy.band)):
        model = fastgd.fit(X, y, loss="logistic", l2=1e-3, tol=1e-13)
        local = X.compute(), y if isinstance(y, str) else frame.band
        expected = fastgd.fit(*local, loss="logistic", l2=1e-3, tol=1e-13)
        assert model.feature_names == expected.feature_names
        assert_allclose(model.coef, expected.coef, rtol=1e-4, atol=1e-6)
        assert_allclose(model.predict_proba(X).compute(), expected.predict_proba(frame), atol=1e-5)
        assert_array_equal(model.predict(X).compute(), expected.predict(frame))


def test_without_a_client(table):
    import dask

    with dask.config.set(scheduler="threads"):
        model = fastgd.fit(da.from_array(table[0], (30, 5)), table[1])
    assert_allclose(model.coef, fastgd.fit(*table).coef)


def test_a_worker_killed_mid_fit(client):
    X, y = raw("poisson")
    victim = next(iter(client.run(os.getpid).values()))  # one of this module's own workers

    def kill(model):
        if model.epochs == 1:
            os.kill(victim, signal.SIGKILL)

    model = fastgd.fit(da.from_array(X, (1000, 6)), y, loss="poisson", callback=kill, tol=1e-12)
    assert model.epochs > 1 and model.objective == pytest.approx(
        fastgd.fit(X, y, loss="poisson").objective, rel=1e-6
    )
    client.wait_for_workers(2)
    assert victim not in client.run(os.getpid).values()


def test_mistakes(client, table):
    X, y = table[0].copy(), table[1]
    X[130, 2] = np.nan
    with pytest.raises(ValueError, match="partition 1, row 30, column 2"):
        fastgd.fit(da.from_array(X, (100, 5)), y)
    with pytest.raises(ValueError, match='use "auto"'):
        fastgd.fit(da.from_array(X), y, solver="sgd")
    with pytest.raises(ValueError, match="199 values"):
        fastgd.fit(da.from_array(X), da.from_array(y[1:]))
    mixed = dd.from_pandas(pd.DataFrame({"a": ["1", "2"] * 50 + ["x"] * 100, "y": y}), 2)
    with pytest.raises(ValueError, match='column "a"'):
        fastgd.fit(mixed, "y")


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_the_command_has_workers_read_the_file(client, tmp_path, capsys, monkeypatch, name):
    monkeypatch.setattr(clusters, "_FILE_PART", 20_000)
    frame, path = awkward().drop(columns="band"), tmp_path / name
    if name == "rows.csv":
        frame.to_csv(path, index=False, date_format="%m/%d/%Y")
    else:
        frame.to_parquet(path, row_group_size=400)
    address = client.scheduler.address
    assert (
        main(["fit", str(path), "--scheduler", address, "--json", "--model", str(tmp_path / "m")])
        == 0
    )
    report, expected = json.loads(capsys.readouterr().out), least_squares(frame)
    assert report["rows"] == 3000 and report["mae"] == pytest.approx(
        np.abs(expected - frame.price).mean()
    )
    assert_allclose(fastgd.load(tmp_path / "m").predict(frame), expected, rtol=1e-7)
