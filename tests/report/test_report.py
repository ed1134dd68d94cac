import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import foldwise
from foldwise.report import save_results

AWKWARD = ["<img src=x onerror=alert(1)>", "=$\\frac$ 剂量", "c", "d"]
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


def page():
    return Path("out/report.html").read_text("utf-8")


@pytest.mark.parametrize("resampling", ["folds", "leave-one-out", "bootstrap"])
def test_the_roc_curve_has_the_area_of_the_metric(cohort, search, resampling):
    cohort("train.csv", n_rows=60)
    search("--resampling", resampling, "--model", "knn", "--no-report")  # Its scores tie.
    x, y = pd.read_csv("out/roc.csv").to_numpy().T
    assert np.trapezoid(y, x) == pytest.approx(pd.read_csv("out/results.csv")["auc"][0], abs=1e-12)


def test_the_answer_comes_first_and_admits_chance(cohort, search):
    cohort("train.csv")
    search()
    assert "<h1>The model predicts “y” better than chance.</h1>" in page()
    assert "It beats always guessing" in page().partition("<h2>")[0]
    cohort("train.csv", signal=0.0)
    search("--overwrite")
    assert "<h1>Resampling does not show" in page()
    assert "may be chance" in page()
    assert "It beats always" not in page()


def test_names_stay_text_everywhere(cohort, search):
    cohort("train.csv", features=AWKWARD)
    result = search("--model", "svm", "--kernel", "linear", "--top", "2")
    assert "<img src=x" not in page()
    assert "&lt;img src=x" in page()
    drawn = ElementTree.parse("out/figures/stability.svg").getroot().itertext()
    assert set(AWKWARD[:2]) <= set(drawn)
    assert f"'{AWKWARD[1]}" in pd.read_csv("out/stability.csv")["feature"].tolist()
    assert not re.search(r'(src|href)="(?!data:)|<script|url\(', page())
    for text in result.stdout, page(), Path("out/summary.json").read_text():
        assert re.search(r"holds \d+ training rows", text)


def test_a_later_run_leaves_none_of_the_last_ones_files(cohort, search):
    cohort("train.csv")
    search("--test", "train.csv")
    Path("out/notes.csv").write_text("mine")
    search("--no-report", "--overwrite")
    listed = json.loads(Path("out/summary.json").read_text())["files"]
    assert "report.html" not in listed
    assert {path.name for path in Path("out").rglob("*.*")} == {
        *listed,
        "summary.json",
        "notes.csv",
    }


def test_python_writes_the_folder_too(cohort):
    cohort("train.csv")
    table = foldwise.read_table("train.csv", "y")
    results = foldwise.signature_study(table)
    save_results(results, "out")
    assert "Methods" in page()
    saved = foldwise.load_model("out")
    pd.testing.assert_frame_equal(saved.predict(table), results.model.predict(table))
    results.validate(table)
    with pytest.raises(foldwise.InputError, match="other results"):
        save_results(results, "out")


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
def test_a_browser_shows_every_figure(cohort, search, tmp_path):
    cohort("train.csv", features=AWKWARD)
    search()
    # The page allows no script, so the probe reads it from a frame.
    Path("probe.html").write_text(
        '<iframe width=900 src="out/report.html" onload="const page = this.contentDocument; '
        "document.title = JSON.stringify([[...page.images].map(image => image.naturalWidth > 0), "
        'page.documentElement.scrollWidth <= 900])"></iframe>'
    )
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    command = [CHROMIUM, *FLAGS.split(), *["--no-sandbox"] * is_root, "--dump-dom"]
    command += ["--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'profile'}"]
    shown = subprocess.run(
        [*command, (tmp_path / "probe.html").as_uri()], capture_output=True, text=True, timeout=120
    )
    loaded, fits = json.loads(re.search("<title>(.*)</title>", shown.stdout)[1])
    assert loaded == [True] * len(list(Path("out/figures").iterdir())) == [True] * 5
    assert fits
