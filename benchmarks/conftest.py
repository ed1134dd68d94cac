"""Shared fixtures, and the one table of ratios that ends a run."""

import signal
import time

import pytest
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

from benchmarks.grids import CORES
from benchmarks.tables import PUBLIC_DATA, load_table

_ROWS = []
_NOTES = []


@pytest.fixture(autouse=True)
def _started_processes():
    """So that scikit-learn's times do not include starting its workers."""
    cross_val_score(SVC(), [[0], [1]] * 8, [0, 1] * 8, cv=8, n_jobs=CORES)


@pytest.fixture
def table():
    """Load a public table as (features, outcome), with gaps filled and text encoded."""
    if not PUBLIC_DATA.is_dir():
        pytest.skip("the public data sets are not beside this checkout")
    return load_table


@pytest.fixture
def race(benchmark):
    """Time foldwise warm, then each peer once. Return all their results, foldwise's first.

    Peers are given as name=(function, target ratio or None), and do `peer_share` of the work.
    """

    def run(work, ours, rounds=5, peer_share=1.0, **peers):
        results = [benchmark.pedantic(ours, rounds=rounds, warmup_rounds=1)]
        seconds = benchmark.stats["median"]
        for name, (peer, target) in peers.items():
            started = time.perf_counter()
            results.append(peer())
            _ROWS.append(
                (work, seconds, name, (time.perf_counter() - started) / peer_share, target)
            )
        return results

    return run


@pytest.fixture(scope="session")
def note():
    """Add a line below the table."""
    return _NOTES.append


def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    write("\n| Work | foldwise | Peer | Its time | Ratio | Target |\n|---|---|---|---|---|---|")
    for work, ours, name, theirs, target in _ROWS:
        ratio = theirs / ours
        verdict = "" if target is None else f"{target}x{'' if ratio >= target else ', MISSED'}"
        write(f"| {work} | {ours:.3g} s | {name} | {theirs:.3g} s | {ratio:.1f}x | {verdict} |")
    for line in _NOTES:
        write(line)


def pytest_configure():
    # A shell starts background jobs with SIGINT ignored, and some tests send it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
