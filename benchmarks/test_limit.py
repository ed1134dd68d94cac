"""How far the paper grid is from what one core can do."""

import time
from collections import Counter

import numba
import numpy as np
import pytest
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import foldwise
from benchmarks.grids import PAPER_GRID, folds, paper_pipeline
from benchmarks.timing import typical_seconds
from foldwise_engine.learners.svm import batch
from foldwise_engine.learners.svm.gram import Kernel
from foldwise_engine.learners.svm.rules import RBF
from foldwise_engine.simd import LANES, aligned, fma, load, splat, total

EXPONENTIAL, POWER = 13, 3  # Multiplications and multiply-adds for a kernel value.


@numba.njit
def multiply_add(count, x):
    a, b, c, d, e, f = (
        splat(x),
        splat(x + 1),
        splat(x + 2),
        splat(x + 3),
        splat(x + 4),
        splat(x + 5),
    )
    for _ in range(count // (6 * LANES)):
        a, b, c, d = fma(a, x, x), fma(b, x, x), fma(c, x, x), fma(d, x, x)
        e, f = fma(e, x, x), fma(f, x, x)
    return total(a + b + c + d + e + f)


@numba.njit
def read(values, repeats):
    a = b = splat(0.0)
    for _ in range(repeats):
        for t in range(0, len(values), 2 * LANES):
            a, b = a + load(values, t), b + load(values, t + LANES)
    return total(a + b)


def count_work(jobs, out):
    """A floor: each kernel takes half a matrix and one full gradient, and each step two rows."""
    n_rows, n_test = out.multipliers.shape[2], out.scores.shape[2]
    n_support = np.count_nonzero(out.multipliers[:, 0], axis=1)
    kernels = jobs[list(Kernel._fields)]
    is_first = np.r_[True, kernels[1:] != kernels[:-1]]
    entries = is_first * (n_rows**2 / 2 + n_support * n_test)
    n_rows_read = is_first * n_support + 2 * out.steps[:, 0]
    return {
        "entries": entries.sum(),
        "operations": entries @ np.where(jobs["kind"] == RBF, EXPONENTIAL, POWER),
        "updates": n_rows * n_rows_read.sum() + n_test * n_support.sum(),
    }


@pytest.mark.parametrize("scaler", [MinMaxScaler(), StandardScaler()], ids=["min-max", "z-scored"])
def test_distance_from_the_limit(note, table, monkeypatch, scaler):
    solve_jobs, counts = batch.solve_jobs, Counter()

    def spy(jobs, weights, scratch, out):
        started = time.perf_counter()
        solve_jobs(jobs, weights, scratch, out)
        counts["seconds"] += time.perf_counter() - started
        counts.update(count_work(jobs, out))

    search = foldwise.GridSearchCV(
        paper_pipeline(scaler), PAPER_GRID, cv=folds(10), n_jobs=1, refit=False
    )
    search.fit(*table("lung_radiomics_harvardrt"))
    monkeypatch.setattr(batch, "solve_jobs", spy)
    search.fit(*table("lung_radiomics_harvardrt"))

    matrix = aligned(272 * 272)  # As large as the search's, which only the second cache holds.
    matrix[:] = 1.0
    multiply_add(1, 0.5), read(matrix, 1)
    peak = 1e9 / typical_seconds(lambda: multiply_add(10**9, 0.5))[1]
    bandwidth = 1000 * matrix.size / typical_seconds(lambda: read(matrix, 1000))[1]
    least, seconds = counts["operations"] / peak + counts["updates"] / bandwidth, counts["seconds"]
    assert least < seconds
    note(
        f"{type(scaler).__name__}: {seconds * 1e3:.0f} ms of solver on one core, for "
        f"{counts['entries'] / seconds / 1e9:.2f} G Gram entries and "
        f"{counts['updates'] / seconds / 1e9:.1f} G row entries a second. The core does "
        f"{peak / 1e9:.0f} G multiply-adds and reads {bandwidth / 1e9:.0f} G entries a second, so "
        f"needs {least * 1e3:.0f} ms: {least / seconds:.0%}."
    )
