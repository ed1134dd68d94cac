"""Growth with the size of a job, the memory budget, and the cost of checkpoints and clusters."""

import signal
import sys
import threading
import time
from functools import partial

import numpy as np
import pytest
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.preprocessing import MinMaxScaler

import foldwise
from benchmarks.grids import CORES, PAPER_GRID, paper_pipeline
from benchmarks.timing import run_fresh, seconds

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads memory use from /proc")

# Prints the seconds of a search, and the memory in use before it.
SEARCH = """
import time, numpy as np, foldwise
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
X, y = np.random.default_rng(0).standard_normal(({rows}, {features})), np.arange({rows}) % 2
X[:, :5] += y[:, None]
gammas = np.geomspace(0.02, 0.2, max({candidates} // 100, 1))
grid = dict(svc__C=np.geomspace(0.1, 10, {candidates} // len(gammas)), svc__gamma=gammas)
pipeline = make_pipeline(StandardScaler(), SelectKBest(k=10), foldwise.SVC())
foldwise.cross_val_score(pipeline, X[:50, :20], y[:50], scoring="roc_auc")
cv = RepeatedStratifiedKFold(n_splits=5, n_repeats={repeats}, random_state=0)
options = dict(cv=cv, scoring="roc_auc", refit=False, n_jobs=2, memory={memory})
held = next(line for line in open("/proc/self/status") if "VmRSS" in line).split()[1]
started = time.perf_counter()
foldwise.GridSearchCV(pipeline, grid, **options).fit(X, y)
print(time.perf_counter() - started, int(held) * 1024 / 1e6)
"""
USUAL = {"rows": 300, "features": 20, "candidates": 100, "repeats": 1, "memory": None}


def measure(**sizes):
    elapsed, before, peak = run_fresh(SEARCH.format(**USUAL | sizes))
    return elapsed, peak - before


@on_linux
@pytest.mark.parametrize(
    ("what", "size", "others", "growth"),
    [
        ("rows", 5000, {"candidates": 3}, 100),  # A kernel matrix grows with the square.
        ("features", 60_000, {}, 10),
        ("candidates", 10_000, {}, 10),
        ("repeats", 30, {}, 10),
    ],
)
def test_ten_times_the_size(note, what, size, others, growth):
    (time_1, memory_1), (time_10, memory_10) = (
        measure(**{what: n}, **others) for n in (size, 10 * size)
    )
    note(
        f"{size:,} to {10 * size:,} {what}: {time_1:.2f} to {time_10:.2f} s "
        f"({time_10 / time_1:.1f}x), {memory_1:.0f} to {memory_10:.0f} MB; the job grows {growth}x."
    )
    assert memory_10 < 1.2 * growth * max(memory_1, 5)


@on_linux
@pytest.mark.parametrize("budget", [500, 1200])
def test_the_memory_budget(note, budget):
    elapsed, used = measure(rows=25_000, candidates=3, memory=budget * 1e6)
    note(f"25,000 rows under a budget of {budget} MB: {used:.0f} MB in {elapsed:.1f} s.")
    assert used < 1.2 * budget


def long_search(data, n_repeats, **running):
    cv = RepeatedStratifiedKFold(n_splits=10, n_repeats=n_repeats, random_state=0)
    options = {"cv": cv, "scoring": "roc_auc", "n_jobs": CORES, **running}
    search = foldwise.GridSearchCV(paper_pipeline(MinMaxScaler()), PAPER_GRID, **options)
    return search.fit(*data).cv_results_["mean_test_score"]


def test_cost_of_a_checkpoint(note, table, tmp_path):
    search = partial(long_search, table("lung_radiomics_harvardrt"), 20)
    ratios = [
        seconds(partial(search, checkpoint=tmp_path / str(n)), 1) / seconds(search, 1)
        for n in range(7)
    ]
    note(f"A checkpoint costs {np.median(ratios) - 1:+.1%} on the paper grid (target: under 5%).")


def test_cost_of_a_cluster(note, table):
    distributed = pytest.importorskip("distributed")
    search, results = partial(long_search, table("lung_radiomics_harvardrt")), []
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    local = seconds(lambda: results.append(search(400)), 1)
    with (
        distributed.LocalCluster(n_workers=CORES, **options) as cluster,
        cluster.get_client() as client,
    ):
        search(2, client=client)
        before = cluster.scheduler.n_tasks
        remote = seconds(lambda: results.append(search(400, client=client)), 1)
        n_tasks = cluster.scheduler.n_tasks - before
        empty = seconds(lambda: client.gather(client.map(abs, range(1000), pure=False)), 1) / 1000
    np.testing.assert_array_equal(*results)
    note(
        f"Dask adds {remote / local - 1:+.1%} to a {local:.0f} s search (target: under 15%), in "
        f"{n_tasks} tasks of {CORES * remote / n_tasks:.2f} s."
        f" An empty task costs {empty * 1e3:.1f} ms."
    )


def test_delay_after_ctrl_c(note):
    X, y = np.random.default_rng(0).normal(size=(30_000, 5)), np.arange(30_000) % 2
    foldwise.SVC().fit(X[:50], y[:50])
    delays = []
    for wait in 0.3, 1.0, 3.0:
        threading.Timer(wait, signal.raise_signal, [signal.SIGINT]).start()
        started = time.perf_counter()
        with pytest.raises(KeyboardInterrupt):
            foldwise.cross_val_score(foldwise.SVC(C=1e5), X, y)
        delays.append(time.perf_counter() - started - wait)
    note(f"Ctrl-C stops the solver within {max(delays):.2f} s (target: 1 s).")
