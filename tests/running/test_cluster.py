import os
import signal
from concurrent.futures import CancelledError

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from tests.reference import make_rows

import foldwise
from foldwise import arrays
from foldwise.cli import main
from foldwise.running import Running
from foldwise_engine.data import Dataset
from foldwise_engine.plan import Plan
from foldwise_engine.procedures.search import run_search

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_search_gives_the_same_bits(client):
    grid = {"pca__n_components": [2, 3], "svc__kernel": ["rbf", "linear"]}
    local = foldwise.GridSearchCV(make_pipeline(PCA(), SVC()), grid).fit(*make_rows(0))
    remote = clone(clone(local).set_params(client=client)).fit(*make_rows(0))
    assert remote.client is client
    np.testing.assert_array_equal(remote.held_out_.scores, local.held_out_.scores)


def test_a_command_gives_the_same_bytes(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = make_rows(0)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv("table.csv", index=False)
    options = [
        "search",
        "table.csv",
        "--outcome",
        "y",
        "--folds",
        "3",
        "--permutations",
        "2",
        "--out",
    ]
    CliRunner().invoke(main, [*options, "local"])
    CliRunner().invoke(main, [*options, "remote", "--scheduler", client.scheduler.address])
    for name in "summary.json", "results.csv":
        assert (tmp_path / "remote" / name).read_bytes() == (tmp_path / "local" / name).read_bytes()


@pytest.mark.parametrize(
    ("owner", "method", "loss"),
    [
        (distributed.Future, "result", CancelledError()),
        (distributed.Client, "scatter", distributed.comm.CommClosedError()),
        (distributed.Client, "scatter", ValueError("Can not use replicate to delete data")),
    ],
)
def test_what_is_lost_in_transit_is_redone(client, monkeypatch, owner, method, loss):
    transfer, losses = getattr(owner, method), [loss]

    def lose_once(*arguments, **options):
        if losses:
            raise losses.pop()
        return transfer(*arguments, **options)

    monkeypatch.setattr(owner, method, lose_once)
    local = foldwise.GridSearchCV(SVC(), {"C": [1, 10]}).fit(*make_rows(0))
    remote = clone(local).set_params(client=client).fit(*make_rows(0))
    assert not losses
    np.testing.assert_array_equal(remote.held_out_.scores, local.held_out_.scores)


@pytest.mark.parametrize("n_killed", [1, 2])
def test_lost_workers_cost_only_their_batches(client, n_killed):
    client.wait_for_workers(2, timeout=60)
    (X, y), done = make_rows(0, 200), []
    plan = Plan(
        [arrays.Candidate((), arrays.SVM(C=C)) for C in (1, 10)],
        arrays.stratified_folds(y, 10, 30, 0),
    )
    victims = list(client.run(os.getpid).values())[:n_killed]

    def advance(n_fits):
        done.append(n_fits)
        while len(done) == 20 and victims:
            os.kill(victims.pop(), getattr(signal, "SIGKILL", signal.SIGTERM))

    remote = run_search(Dataset(X, y, 2), plan, Running(client=client).executor(), advance)
    assert (sum(done), victims) == (600, [])
    np.testing.assert_array_equal(
        remote.held_out.scores, arrays.evaluate(X, y, *plan).held_out.scores
    )
