import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.metrics import matthews_corrcoef
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

import foldwise
from foldwise.cli import main
from foldwise.errors import InputError
from foldwise.report import compare as report
from foldwise.report.section import Chart
from foldwise.report.style import styled, to_svg

QUICK = {"repeats": 1, "folds": 3, "trees": 5}
ONE_SVM = {"model": "svm", "kernel": "rbf", "sigma": 1, "cost": 10}


@pytest.fixture
def cohort(tmp_path):
    """Write and read a table whose feature x0 is raised by `effect` in events."""

    def make(n_features, effect=1.5, n_classes=2, edit=lambda frame: frame):
        labels = np.arange(60) % n_classes
        values = np.random.default_rng(0).normal(size=(60, n_features))
        values[:, 0] += effect * labels
        frame = edit(pd.DataFrame(values).add_prefix("x")).assign(outcome=labels)
        frame.to_csv(tmp_path / "cohort.csv", index=False)
        return foldwise.read_table(tmp_path / "cohort.csv", "outcome")

    return make


def draw(results):
    with styled():
        parts = [part for section in report.sections(results) for part in section.parts]
        return "".join(to_svg(part.figure) for part in parts if isinstance(part, Chart))


def test_the_default_grid_is_the_papers(cohort):
    results = foldwise.compare_study(cohort(12), **QUICK)
    board, tables = results.tables["results"], results.tables
    assert len(board) == 32 * 48
    assert results.summary["search"]["metric"] == "mcc"
    assert "32 feature sets" in report.methods(results)
    assert "48 classifiers" in report.methods(results)
    for selector in "infogain", "chisquared", "rfe":
        ranking = results.summary["compare"]["rankings"][selector]
        assert (ranking[0], len(ranking)) == ("x0", 10)
        assert len(tables[f"selector_{selector}"]) == 10 * 6
    own = board.query("selector == 'rfe' and top == 3 and kernel == 'poly'")
    assert tables["selector_rfe"].query("top == 3 and kernel == 'poly'").mcc.item() == own.mcc.max()
    best = results.summary["compare"]["selectors"]["cfs"].optimistic
    assert best.pooled == board.query("selector == 'cfs'").mcc.max()
    assert "SVM-RFE" in draw(results)


def test_both_protocols_match_scikit_learn(cohort):
    table = cohort(200, effect=0)
    options = {"selector": "fscore", "top": 5, "class_weight": 3, "folds": 5, "repeats": 1}
    results = foldwise.compare_study(table, as_published=True, **options, **ONE_SVM)
    X, y, held_out = table.values, table.labels, results.assessment.held_out

    def mcc(X):
        svc, predicted = SVC(C=10, gamma=0.5, class_weight={0: 1, 1: 3}), np.empty_like(y)
        for split in range(5):
            is_test = np.isin(np.arange(60), held_out.rows[held_out.entries(split)])
            model = make_pipeline(MinMaxScaler(), SelectKBest(k=5), svc)
            predicted[is_test] = model.fit(X[~is_test], y[~is_test]).predict(X[is_test])
        return matthews_corrcoef(y, predicted)

    honest, leaky = results.summary["estimate"]["mcc"], results.summary["compare"]["as_published"]
    assert honest.value == pytest.approx(mcc(X))
    assert leaky["best"].pooled == pytest.approx(mcc(X[:, np.argsort(f_classif(X, y)[0])[-5:]]))
    assert honest.value < 0.2 < leaky["best"].pooled
    assert "As published (leaky)" in draw(results)


def test_a_lone_selector_has_the_searchs_estimate(cohort):
    results = foldwise.compare_study(cohort(8), selector="rfe", top="1-3", model="svm", **QUICK)
    estimate = results.summary["compare"]["selectors"]["rfe"].estimate
    assert estimate == results.summary["estimate"]["mcc"]


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ({"n_features": 1}, {}),
        ({"n_features": 4, "effect": 0}, {"resampling": "bootstrap", "repeats": 5}),
        ({"n_features": 4, "n_classes": 3}, {}),
        ({"n_features": 4, "edit": lambda x: x.mask(x > 1).assign(flat=1, rare=x.index == 0)}, {}),
    ],
    ids=["one feature", "nothing for CFS", "three classes", "gaps and constants"],
)
def test_awkward_tables(cohort, shape, options):
    options = QUICK | {"cost": 1, "sigma": 1, "degree": 2} | options
    results = foldwise.compare_study(cohort(**shape), as_published=True, **options)
    assert results.summary["unconverged_candidates"] == 0
    assert results.tables["results_as_published"]["converged"].all()
    assert "CFS" in draw(results)


def test_threads_do_not_change_the_results(cohort):
    one, two = (
        foldwise.compare_study(cohort(6), as_published=True, n_jobs=n_jobs, cost=1, **QUICK)
        for n_jobs in (1, 2)
    )
    assert one.summary["compare"] == two.summary["compare"]


def test_a_frame_is_refused():
    with pytest.raises(InputError, match="read_table"):
        foldwise.compare_study(pd.DataFrame({"x": [1]}))


def test_the_command_repeats_thirty_times_and_takes_the_papers_weights(cohort, tmp_path):
    cohort(3)
    options = "--outcome outcome --class-weight 3 --model svm --kernel linear --cost 1 --out"
    arguments = ["compare", str(tmp_path / "cohort.csv"), *options.split(), str(tmp_path / "out")]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert "10 folds x 30 repeats" in result.stdout
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert summary["search"]["grid"]["class_weight"] == 3
    assert set(summary["compare"]["selectors"]) == {"infogain", "chisquared", "rfe", "cfs", "none"}
    assert (tmp_path / "out" / "rankings.csv").exists()
