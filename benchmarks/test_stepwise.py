"""`foldwise stepwise` at the paper's size, against a statsmodels and scikit-learn script."""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from tests import stepwise_reference as reference

import foldwise
from benchmarks.timing import seconds
from foldwise.studies.stepwise.orders import draw_samples
from foldwise_engine.procedures.search import SPLITS
from foldwise_engine.splits import Scheme, draw_splits

TARGET = 50
EVERY = 7  # The script runs one in this many left-out rows, and one in ten times as many samples.


def extrapolate(work, splits, every):
    """The outputs on some evenly spaced splits, and the seconds that all would take."""
    started, some = time.perf_counter(), splits[::every]
    outputs = [work(*split) for split in some]
    return outputs, (time.perf_counter() - started) * len(splits) / len(some)


def time_process(command, folder):
    """With Python's bytecode cached, as it is for a user, whatever this environment says."""
    cached = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    run = partial(subprocess.run, command, check=True, capture_output=True, env=os.environ | cached)
    run()
    return seconds(run)


def test_stepwise_at_the_papers_size(tmp_path, benchmark, note):
    frame, path = reference.make_tumours(), tmp_path / "tumours.csv"
    frame.to_csv(path, index=False)
    X, y, rows = frame.iloc[:, :-1].to_numpy(), frame["failure"].to_numpy(), np.arange(len(frame))

    def study():
        return foldwise.stepwise_study(foldwise.read_table(path, "failure"))

    results = benchmark.pedantic(study, rounds=3, warmup_rounds=1)
    command = [Path(sys.executable).with_name("foldwise"), "stepwise", path, "--outcome", "failure"]
    command += ["--no-report", "--out", tmp_path / "out"]
    whole = time_process(command, tmp_path)
    imports = time_process([sys.executable, "-c", "import statsmodels.api, sklearn.svm"], tmp_path)

    found, left_out = (
        results.summary["stepwise"],
        draw_splits(Scheme("leave-one-out"), y, rows, [0, SPLITS]),
    )
    drawn = draw_samples(SimpleNamespace(seed=0, data=SimpleNamespace(labels=y), units=rows), 560)
    order, variables = found["order"], frame[found["variables"]].to_numpy()

    def select(train, test):
        return reference.score_orders(X, y, train, test, 10)

    def select_to_order(train, test):
        return reference.forward(X[train], y[train], order)

    def tune(train, test):
        return reference.score_svms(variables, y, train, test, class_weight="balanced")

    paths, by_left_out = extrapolate(select, left_out, EVERY)
    _, by_folds = extrapolate(select, draw_splits(Scheme(), y, rows, [0, SPLITS]), EVERY)
    _, by_632 = extrapolate(select, drawn, 10 * EVERY)
    _, frequency = extrapolate(select_to_order, drawn[:280], 2 * EVERY)
    _, svms = extrapolate(tune, left_out, EVERY)

    expected = np.hstack([scores[:5] for _, scores in paths])  # Higher orders can separate.
    assert results.assessment.held_out.scores[:5, ::EVERY] == pytest.approx(expected, abs=1e-4)
    assert found["variables"] == frame.columns[reference.forward(X, y, order)[0]].tolist()

    # Like foldwise, the script could count model frequency in the .632 criterion's samples.
    scripts = {
        f"the same protocol (target {TARGET}x)": by_left_out + by_folds + by_632 + svms,
        "the paper's steps alone, without the other order criteria": by_left_out + frequency + svms,
    }
    inside = benchmark.stats["median"]
    note(f"stepwise, 56 x 23, no report: command {whole:.2f} s, in process {inside:.2f} s.")
    for name, theirs in scripts.items():
        note(
            f"  A one-thread script of {name}, extrapolated: {theirs:.0f} s; "
            f"{(theirs + imports) / whole:.0f}x as whole processes, "
            f"{theirs / inside:.0f}x in process."
        )
    if next(iter(scripts.values())) + imports < TARGET * whole:
        note("  The target, which is for the whole command, is MISSED.")
