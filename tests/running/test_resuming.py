import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from tests.reference import make_rows

import foldwise
from foldwise.cli import main
from foldwise_engine.checkpoint import Checkpoint, CheckpointError, Store
from foldwise_engine.sweep import Sweep

OPTIONS = [
    "search",
    "table.csv",
    "--outcome",
    "y",
    "--top",
    "1-3",
    "--folds",
    "3",
    "--nested",
    "--permutations",
    "3",
    "--out",
]

# Runs the command, and does something to the process after a number of batches.
INTERFERING = """
import itertools, os, resource, signal, sys
from foldwise.cli import main
from foldwise_engine import checkpoint
from foldwise_engine.sweep import Sweep
checkpoint._AT_RISK, counter, run = 0.002, itertools.count(), Sweep.run
def interfere(*arguments):
    if next(counter) == {after}:
        {action}
    return run(*arguments)
Sweep.run = interfere
main()
"""
ACTIONS = {
    "kill": "os.kill(os.getpid(), signal.SIGKILL)",
    "interrupt": "os.kill(os.getpid(), signal.SIGINT)",
    "full disk": "resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))",
}


@pytest.fixture
def batches(monkeypatch):
    """Grows by one for each batch that is computed."""
    computed, run = [], Sweep.run
    monkeypatch.setattr(Sweep, "run", lambda *arguments: computed.append(1) or run(*arguments))
    return computed


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = make_rows(0, 60, 5, signal=0.5)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv("table.csv", index=False)
    return tmp_path


def command(*arguments):
    return CliRunner().invoke(main, [*OPTIONS, *arguments], catch_exceptions=False)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits")
@pytest.mark.parametrize("seed", range(3))
def test_the_same_command_resumes_and_gives_the_same_bytes(folder, batches, seed):
    command("unbroken")
    total, (name, action) = len(batches), list(ACTIONS.items())[seed]
    after = np.random.default_rng(seed).integers(total // 3, 2 * total // 3)
    code = INTERFERING.format(after=after, action=action)
    stopped = subprocess.run(
        [sys.executable, "-c", code, *OPTIONS, "out"], capture_output=True, text=True
    )
    assert stopped.returncode != 0
    assert "Traceback" not in stopped.stderr
    assert name == "kill" or "resume" in stopped.stderr
    assert "another run, unfinished" in command("out", "--seed", "1").stderr
    batches.clear()
    assert command("out", "--jobs", "3").exit_code == 0
    assert 0 < len(batches) < total
    assert contents(folder / "out") == contents(folder / "unbroken")


def test_two_runs_cannot_share_a_folder(folder):
    (folder / "out").mkdir()
    with closing(Store(folder / "out" / "checkpoint.sqlite")):
        assert "Another run is using" in command("out").stderr


def search(checkpoint, seed=0, **grid):
    pipeline = make_pipeline(SelectKBest(k=2), SVC())
    grid = {"svc__kernel": ["rbf", "linear"], "svc__C": [1, 5]} | grid
    fitted = foldwise.GridSearchCV(pipeline, grid, cv=3, checkpoint=checkpoint).fit(
        *make_rows(seed)
    )
    return fitted.held_out_.scores


def test_a_search_reuses_only_its_own_batches(tmp_path, batches):
    first = search(tmp_path)
    assert len(batches) == 6
    np.testing.assert_array_equal(search(tmp_path), first)
    assert len(batches) == 6
    for change in {"seed": 1}, {"svc__C": [1, 6]}:
        np.testing.assert_array_equal(search(tmp_path, **change), search(None, **change))
    assert len(batches) == 30


def test_assess_resumes(tmp_path, batches):
    def assess():
        options = {"folds": 3, "nested": True, "permutations": 2, "checkpoint": tmp_path}
        result = foldwise.assess(SVC(), {"C": [1, 2]}, *make_rows(0), **options)
        return result.estimate, result.nested, result.permutation

    first = assess()
    batches.clear()
    np.testing.assert_equal(assess(), first)
    assert not batches


def test_a_damaged_batch_is_recomputed(tmp_path, batches):
    expected = search(tmp_path)
    with closing(sqlite3.connect(tmp_path / "checkpoint.sqlite")) as file, file:
        file.execute("UPDATE records SET body = substr(body, 1, 99) WHERE key LIKE '%/1/0'")
    np.testing.assert_array_equal(search(tmp_path), expected)
    assert len(batches) == 7


@pytest.mark.parametrize("seed", range(25))
def test_a_damaged_file_changes_no_result(tmp_path, seed):
    expected, rng, path = (
        search(tmp_path),
        np.random.default_rng(seed),
        tmp_path / "checkpoint.sqlite",
    )
    data = np.frombuffer(path.read_bytes(), np.uint8).copy()
    used = np.flatnonzero(data)
    data[rng.choice(used[used > 63] if seed else used[:9], rng.integers(1, 30))] = rng.integers(256)
    path.write_bytes(data[: rng.integers(len(data)) if seed % 5 == 4 else None].tobytes())
    np.testing.assert_array_equal(search(tmp_path), expected)


def test_a_later_format_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "checkpoint.sqlite")) as file:
        file.execute("PRAGMA user_version = 2")
    with pytest.raises(CheckpointError, match="format 2"):
        search(tmp_path)


def test_a_stage_keeps_only_its_outcome(tmp_path):
    with closing(Store(tmp_path / "file")) as store:
        run = Checkpoint(store, "run")
        for stage in "stage-1", "stage-10":
            run.within(stage).save("0/0", [np.arange(3)], seconds=1)
        run.condense("stage-1", lambda: [np.array(0.5)])
        assert run.load("stage-1") == [0.5]
        assert run.within("stage-1").load("0/0") is None
        assert run.within("stage-10").load("0/0") is not None


def test_a_plan_that_cannot_be_identified_is_refused(tmp_path):
    pipeline = make_pipeline(FunctionTransformer(lambda X: X), SVC())
    with pytest.raises(foldwise.InputError, match="pickled"):
        foldwise.cross_val_score(pipeline, *make_rows(0), checkpoint=tmp_path)
