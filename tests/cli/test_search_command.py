import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder
from sklearn.svm import SVC
from tests.reference import make_rows

from foldwise.cli import main
from foldwise_engine.splits import stratified_folds

SMALL = ["--kernel", "rbf", "--sigma", "1,2", "--cost", "10"]


@pytest.fixture
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = make_rows(0, 90, 3, signal=0.7)
    X[::9, 0] = np.nan
    frame = pd.DataFrame(X, columns=["dose", "[/age]", "volume"])
    frame["site"] = np.random.default_rng(0).choice(["lung", "heart", "liver"], 90)
    frame["outcome"] = y
    return frame


def search(frame, *options):
    frame.to_csv("table.csv", index=False)
    arguments = ["search", "table.csv", "--outcome", "outcome", "--out", "out", *options]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def summary():
    with open("out/summary.json") as file:
        return json.load(file)


def test_the_default_search(frame):
    result = search(frame)
    assert result.exit_code == 0
    assert "Event: outcome = '1' (45 rows)" in result.stdout
    assert "optimistic" in result.stdout
    assert "100%" in result.stderr
    assert {"rows": 90, "features": 4, "events": 45}.items() <= summary()["data"].items()
    board = pd.read_csv("out/results.csv")
    assert len(board) == 45 * 6
    assert board["converged"].all()


def test_scores_match_a_scikit_learn_pipeline(frame):
    search(frame, *SMALL, "--top", "2,all", "--folds", "3", "--repeats", "2", "--seed", "5")
    y = frame.pop("outcome").to_numpy()
    encode = make_column_transformer((OneHotEncoder(), ["site"]), remainder=SimpleImputer())
    for row in pd.read_csv("out/results.csv").itertuples():
        select = SelectKBest(k=row.top if row.top == "all" else int(row.top))
        svc = SVC(C=10, gamma=0.5 / row.sigma**2, class_weight="balanced", tol=1e-8)
        pipeline = make_pipeline(encode, MinMaxScaler(), select, svc)
        scores = cross_val_score(
            pipeline, frame, y, cv=stratified_folds(y, 3, 2, 5), scoring="roc_auc"
        )
        assert row.auc == pytest.approx(scores.mean(), abs=2e-3)


def test_threads_change_no_byte(frame, tmp_path):
    outputs = []
    for jobs in "13":
        search(frame, "--jobs", jobs)
        outputs.append([path.read_bytes() for path in sorted((tmp_path / "out").rglob("*.*"))])
    assert outputs[0] == outputs[1]


def test_a_toml_grid_is_overridden_by_options(frame, tmp_path):
    grid = 'kernel = "Poly"\ndegree = [2, 3]\noffset = 1\ntop = ["1-2", "all"]\ncost = [1, 2]\n'
    (tmp_path / "grid.toml").write_text(grid, encoding="utf-8-sig")
    assert search(frame, "--grid", "grid.toml", "--cost", "5", "--metric", "MCC").exit_code == 0
    board = pd.read_csv("out/results.csv")
    assert (len(board), set(board["cost"]), set(board["top"])) == (6, {5}, {"1", "2", "all"})
    assert board["mcc"].round(9).is_monotonic_decreasing


def test_graded_and_multiclass_outcomes(frame):
    frame["outcome"] = np.arange(90) % 3
    assert "'>=2' (30 rows)" in search(frame, *SMALL, "--event", ">=2").stdout
    assert search(frame, *SMALL, "--overwrite").exit_code == 0
    assert summary()["search"]["metric"] == "balanced_accuracy"
    assert "not available for 3 classes" in search(frame, "--metric", "auc").stderr


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({}, ["--outcome", "outcom"], "outcom"),
        ({"outcome": 1}, [], "one class"),
        ({"outcome": ["RP", "none"] * 45}, [], "--event"),
        ({"dose": [np.inf] + [1.5] * 89}, [], "dose"),
        ({}, ["--folds", "46"], "45 rows, too few for 46 folds"),
        ({}, ["--cost", "-1"], "cost"),
        ({}, ["--sigma", "nan"], "sigma"),
        ({}, ["--kernel", "cubic"], "cubic"),
        ({}, ["--top", "7"], "top 7 is more than the 6 features"),
        ({}, ["--top", "1-999999999999"], "too long"),
        ({}, ["--repeats", "99999999"], "memory budget"),
        ({}, ["--jobs", "0"], "jobs"),
        ({}, ["--group", "ward"], "ward"),
        ({}, ["--group", "dose"], "row 2 has no"),
        ({}, ["--compare", "rbf", "linear"], "must look like"),
        ({}, ["--grid", "table.csv"], "not valid TOML"),
        ({}, ["--kernel", "poly", "--degree", "900", "--scale", "zscore"], "too large"),
    ],
)
def test_bad_input_gets_one_message(frame, tmp_path, change, options, cause):
    result = search(frame.assign(**change), *options)
    assert result.exit_code != 0
    assert cause in result.stderr
    assert not list(tmp_path.glob("out/*"))


def test_other_results_are_never_overwritten_unasked(frame):
    search(frame, *SMALL)
    assert search(frame, *SMALL).exit_code == 0
    assert "holds other results" in search(frame, *SMALL, "--seed", "1").stderr
    assert "holds other results" in search(frame.assign(volume=-frame["volume"]), *SMALL).stderr
    assert summary()["search"]["seed"] == 0
    search(frame, *SMALL, "--seed", "1", "--overwrite")
    assert summary()["search"]["seed"] == 1


def test_the_demo_runs_without_scikit_learn(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "import sys; sys.modules['sklearn'] = None; from foldwise.cli import main; main()"
    output = subprocess.check_output(
        [sys.executable, "-c", code, "demo", "--out", "out"], text=True
    )
    assert "Tsai" in output
    assert {"rows": 378, "features": 261, "events": 144}.items() <= summary()["data"].items()


def test_every_procedure_reaches_the_summary(frame):
    frame["patient"] = [f"P{row // 2}" for row in range(90)]
    options = "--group patient --nested --permutations 9 --folds 3 --compare sigma=1,top=2 top=all"
    result = search(frame, *SMALL, *options.split())
    assert "Expected on new rows: auc" in result.stdout
    found = summary()
    assert (found["data"]["groups"], found["data"]["features"]) == (45, 4)
    for section in found["estimate"], found["nested"], found["comparisons"][0]["difference"]:
        for name in "auc", "mcc":
            assert section[name]["low"] <= section[name]["value"] <= section[name]["high"]
    assert "groups" in found["estimate"]["method"]
    assert found["permutation"]["p_value"] == 0.1
    assert len(found["calibration"]["decision_curve"]["model"]) == 99


@pytest.mark.parametrize("resampling", ["bootstrap", "leave-one-out"])
def test_other_resampling_schemes_agree_with_folds(frame, resampling):
    search(frame, *SMALL, "--top", "3")
    by_folds = summary()["estimate"]["auc"]["value"]
    search(frame, *SMALL, "--top", "3", "--resampling", resampling, "--overwrite")
    assert summary()["estimate"]["auc"]["value"] == pytest.approx(by_folds, abs=0.06)
    assert (summary()["bootstrap"] is not None) == (resampling == "bootstrap")


def test_one_search_spans_every_selector_and_model(frame):
    selectors, models = (
        "fscore,infogain,chisquared,fisher,chi2,cfs,rfe,wald,lr",
        "svm,logistic,knn,nearest,bayes,tree,forest",
    )
    options = "--selector", selectors, "--model", models, "--top", "2", "--trees", "10"
    assert search(frame, *SMALL, *options, "--folds", "3", "--class-weight", "3").exit_code == 0
    board = pd.read_csv("out/results.csv")
    assert board["converged"].all()
    best = board.groupby(["selector", "model"])["auc"].max()
    assert len(best) == 9 * 7
    assert best.min() > 0.6
