"""The compare and signature commands, whole: start-up, reading, fitting and the report."""

import json
import sys
import time

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.preprocessing import MinMaxScaler

import foldwise
from benchmarks.grids import CORES, PAPER_GRID, folds, paper_pipeline
from benchmarks.tables import find_table
from benchmarks.timing import run_fresh

pytestmark = [
    pytest.mark.filterwarnings("ignore"),
    pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc"),
]

PAPER_FITS = 460_800
N_PROBES = 604_258

COMMAND = """
import contextlib, io
from foldwise.cli import main
with contextlib.redirect_stdout(io.StringIO()):
    main({}, standalone_mode=False)
"""
READ_WITH_PANDAS = """
import time, pandas
started = time.perf_counter()
pandas.read_csv({!r})
print(time.perf_counter() - started)
"""


def run_command(name, path, out, *options):
    """In a new process. Return its seconds, its peak MB and its summary."""
    arguments = [name, path, "--outcome", "outcome", "--jobs", CORES, "--out", out, *options]
    started = time.perf_counter()
    (peak,) = run_fresh(COMMAND.format(list(map(str, arguments))))
    seconds = time.perf_counter() - started
    assert (out / "report.html").exists()
    return seconds, peak, json.loads((out / "summary.json").read_text())


def verdict(is_met):
    return "" if is_met else ", MISSED"


def test_compare(note, table, tmp_path):
    name = "lung_radiomics_harvardrt"
    path, (X, y), everything = find_table(name), table(name), list(ParameterGrid(PAPER_GRID))
    drawn = np.random.default_rng(0).choice(everything, len(everything) // 10, replace=False)
    tenth = [{key: [value] for key, value in params.items()} for params in drawn]

    def search(kind, grid):
        pipeline, shared = paper_pipeline(MinMaxScaler()), {"n_jobs": CORES, "refit": False}
        return kind(pipeline, grid, cv=folds(10), scoring="roc_auc", **shared).fit(X, y).cv_results_

    search(GridSearchCV, tenth[:1])  # Starting its processes must not be extrapolated.
    started = time.perf_counter()
    theirs = search(GridSearchCV, tenth)["mean_test_score"]
    needed = (time.perf_counter() - started) * PAPER_FITS / (10 * len(tenth))
    assert np.median(abs(search(foldwise.GridSearchCV, tenth)["mean_test_score"] - theirs)) < 1e-3

    run_command("compare", path, tmp_path / "warm", "--repeats", 1, "--folds", 2)
    seconds, peak, summary = run_command("compare", path, tmp_path / "out")
    assert summary["search"]["candidates"] * 10 * summary["search"]["repeats"] == PAPER_FITS
    assert summary["unconverged_candidates"] == 0
    note(
        f"compare on {name}: {seconds:.1f} s, {peak:.0f} MB. GridSearchCV: {needed:,.0f} s, "
        f"extrapolated from a random tenth of the min-max grid. {needed / seconds:.0f}x "
        f"(target: 80x{verdict(needed / seconds >= 80)})."
    )


def write_array(path, n_probes):
    """27 patients' intensities, of which the first 20 are fourfold in the 18 events."""
    generator, labels = np.random.default_rng(0), np.repeat([0, 1], [9, 18])
    typical = generator.uniform(6, 13, n_probes)
    with path.open("w") as file:
        print(*(f"probe_{number}" for number in range(n_probes)), "outcome", sep=",", file=file)
        for label in labels:
            logs = generator.normal(typical, 0.4) + 2 * label * (np.arange(n_probes) < 20)
            print(
                ",".join(map(str, (2**logs).round().astype(int).tolist())),
                label,
                sep=",",
                file=file,
            )
    return path


def test_signature(note, tmp_path):
    run_command("signature", write_array(tmp_path / "small.csv", 2000), tmp_path / "warm")
    path = write_array(tmp_path / "array.csv", N_PROBES)
    seconds, peak, summary = run_command("signature", path, tmp_path / "out")
    assert summary["data"]["features"] == N_PROBES
    assert {int(name.split("_")[1]) for name in summary["signature"]["features"]} <= set(range(20))
    assert summary["estimate"]["accuracy"]["value"] > 0.9
    reading, _ = run_fresh(READ_WITH_PANDAS.format(str(path)))
    note(
        f"signature on 27 x {N_PROBES:,}: {seconds:.1f} s, {seconds / reading:.2f} times pandas' "
        f"{reading:.1f} s to read the file (target: under 2{verdict(seconds < 2 * reading)}). "
        f"Peak memory: {peak:.0f} MB (target: 1,500 MB)."
    )
    assert peak < 1500
