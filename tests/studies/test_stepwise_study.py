"""The protocol of El Naqa et al., against statsmodels, scikit-learn and worked examples."""

import json
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from click.testing import CliRunner
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale
from tests import stepwise_reference as reference

from foldwise import InputError, read_table, stepwise_study
from foldwise.cli import main
from foldwise.dose import DVH, LKB, PoissonTCP
from foldwise.report import stepwise as report
from foldwise.report.section import Chart
from foldwise.report.style import styled, to_svg
from foldwise.studies.components import principal_components
from foldwise.studies.stepwise.orders import draw_samples
from foldwise.studies.stepwise.risk_map import count_regions
from foldwise.studies.stepwise.rivals import Rival, group_by_risk
from foldwise.studies.summary import to_json
from foldwise_engine.procedures.model_order import coalesce, count_sets
from foldwise_engine.procedures.search import SPLITS
from foldwise_engine.splits import Scheme, draw_splits

FRAME = reference.make_tumours()[["V75", "V80", "volume", "clinical0", "clinical1", "failure"]]
X, Y = FRAME.iloc[:, :-1].to_numpy(), FRAME["failure"].to_numpy()
ROWS = np.arange(len(Y))
QUICK = {"max_order": 3, "bootstraps": 12}
CURVES = [([60 + 20 * share, 70 + 20 * share], [1.0, 3.0]) for share in FRAME["V75"]]
DVHS = [DVH(*each, form="differential", dose_unit="Gy", volume_unit="cc") for each in CURVES]


@pytest.fixture(scope="module")
def tabulate(tmp_path_factory):
    def read(frame, **options):
        path = tmp_path_factory.mktemp("table") / "table.csv"
        frame.to_csv(path, index=False)
        return read_table(path, "failure", **options)

    return read


@pytest.fixture(scope="module")
def results(tabulate):
    return stepwise_study(tabulate(FRAME), as_published=True, **QUICK)


@pytest.fixture(scope="module")
def splits():
    return draw_splits(Scheme("leave-one-out"), Y, ROWS, [0, SPLITS])


@pytest.fixture(scope="module")
def samples():
    return draw_samples(SimpleNamespace(seed=0, data=SimpleNamespace(labels=Y), units=ROWS), 24)


def held_out_orders(splits):
    return np.hstack([reference.score_orders(X, Y, *split, 3)[1] for split in splits])


def draw_all(results):
    with styled():
        parts = [part for section in report.sections(results) for part in section.parts]
    return {part.name: to_svg(part.figure) for part in parts if isinstance(part, Chart)}


def test_the_order_is_chosen_by_selecting_anew_in_rebalanced_training_sets(results, splits):
    expected = held_out_orders(splits)
    assert len({Y[train].sum() for train, _ in splits}) == 1
    np.testing.assert_allclose(results.assessment.held_out.scores[:3], expected, atol=1e-5)
    by_order = reference.spearman(expected, Y)
    np.testing.assert_allclose(results.tables["orders"]["leave-one-out"], by_order)
    assert results.summary["stepwise"]["order"] == 1 + by_order.argmax()


def test_the_headline_is_the_formulas(results):
    found = results.summary["stepwise"]
    assert found["models"][0]["spearman"] == results.summary["estimate"]["spearman"].value
    assert results.summary["model"]["is_winner"]
    assert found["variables"] == results.summary["best"]["features"]


def test_formula_tests_criteria_and_cooks_distance_match_statsmodels(results):
    chosen, fits = reference.forward(X, Y, 3)
    orders, terms = results.tables["orders"], results.tables["formula"]
    assert orders["enters"].tolist() == FRAME.columns[chosen].tolist()
    np.testing.assert_allclose(orders[["aic", "bic"]], [(fit.aic, fit.bic) for fit in fits])

    design = reference.with_constant(X[:, chosen[: len(terms) - 1]])
    fit = sm.GLM(Y, design, sm.families.Binomial()).fit(tol=1e-14)
    expected = np.c_[fit.params, fit.bse, fit.tvalues, fit.pvalues, fit.conf_int()]
    np.testing.assert_allclose(terms.iloc[:, 1:], expected, rtol=1e-5)
    distances, listed = fit.get_influence().cooks_distance[0], results.tables["influential_rows"]
    assert set(listed["row"] - 1) == set(np.flatnonzero(distances > 4 / 56)) != set()
    np.testing.assert_allclose(listed["cooks_distance"], distances[listed["row"] - 1], rtol=1e-5)


def test_model_frequency_and_the_632_criterion_match_a_plain_loop(results, samples):
    order, runs = results.summary["stepwise"]["order"], []
    for train, test in samples:
        chosen, scores = reference.score_orders(X, Y, train, test, 3)
        runs.append((sorted(chosen[:order]), reference.spearman(scores, Y[test])))
    counts = Counter(" + ".join(FRAME.columns[chosen]) for chosen, _ in runs[:12])
    frequency = results.tables["model_frequency"].set_index("variables")["share"]
    assert frequency.to_dict() == {name: count / 12 for name, count in counts.items()}
    apparent = reference.spearman(reference.score_orders(X, Y, ROWS, ROWS, 3)[1], Y)
    blend = 0.368 * apparent + 0.632 * np.mean([values for _, values in runs], axis=0)
    np.testing.assert_allclose(results.tables["orders"][".632"], blend)


def test_sets_are_counted_unordered_and_coalesced_pair_by_pair():
    chosen = [(1, 0)] * 3 + [(0, 1), (2, 3), (3, 2), (0, 2), (0, 2), (0, 4), (3, 4), (4, 5)]
    counts = count_sets(map(np.array, chosen))
    assert list(counts) == [(0, 1), (0, 2), (2, 3), (0, 4), (3, 4), (4, 5)]
    matrix = np.eye(6)
    for first, second, value in (1, 2, -0.8), (1, 4, 0.75), (0, 3, 0.9):
        matrix[first, second] = matrix[second, first] = value
    merged = coalesce(counts, lambda first, second: matrix[first, second])
    assert merged == {(0, 1): 8, (0, 4): 2}


def test_the_svm_is_tuned_on_each_splits_own_variables_and_mapped(results, splits):
    found, settings = results.summary["stepwise"], {"class_weight": "balanced", "tol": 1e-8}
    svms, order = [(found["svm"]["sigma"], found["svm"]["cost"])], found["order"]
    scores = [
        reference.score_svms(
            X[:, reference.forward(X[train], Y[train], order)[0]], Y, train, test, svms, **settings
        )
        for train, test in splits
    ]
    (expected,) = reference.spearman(np.hstack(scores), Y)
    assert results.tables["svm_grid"]["spearman"].max() == pytest.approx(expected, abs=0.005)

    risk_map, values = results.details.risk_map, FRAME[found["variables"]].to_numpy()
    probe = np.r_[risk_map.axes[0][5], risk_map.axes[1][40], np.median(values, axis=0)[2:]]
    (fitted,) = reference.score_svms(
        np.vstack([values, probe]), Y, ROWS, np.r_[:57], svms, **settings
    )
    np.testing.assert_allclose(np.r_[risk_map.fitted, risk_map.surface[40, 5]], fitted, atol=0.01)


def test_the_regions_edges_are_the_papers():
    scores = np.array([-1.0, -0.5, 0.0, 0.5, 1.0, np.nan])
    regions = count_regions(scores, scores, np.array([0, 0, 1, 1, 1, 1]))
    assert regions["held_out_rows"].tolist() == [1, 2, 1, 1]
    assert regions["held_out_events"].tolist() == [0, 1, 1, 1]


def test_risk_groups_hold_every_row_once_in_the_sorting_models_order():
    scores = X[:53, 2]
    rivals = {"a": Rival(0, [], -scores, X[:53, 0]), "b": Rival(0, [], scores, X[:53, 1])}
    groups, top = group_by_risk(rivals, "b", Y[:53]), np.argsort(scores)[-6:]
    assert groups["rows"].tolist() == [7] * 5 + [6] * 3
    assert groups["observed"] @ groups["rows"] == pytest.approx(Y[:53].sum())
    expected = Y[top].mean(), Y[top].std() / np.sqrt(6), *X[top, :2].mean(axis=0)
    assert groups.iloc[-1, 2:].tolist() == pytest.approx(expected)


def test_the_published_protocol_is_plain_leave_one_out_on_fixed_variables(results):
    published, plain = results.summary["stepwise"]["as_published"], reference.leave_one_out(56)
    by_order = reference.spearman(held_out_orders(plain), Y)
    np.testing.assert_allclose(published["spearman_by_order"], by_order)
    values, svm = FRAME[published["variables"]].to_numpy(), published["svm"]
    svms = [(svm["sigma"], svm["cost"])]
    scores = np.hstack([reference.score_svms(values, Y, *split, svms) for split in plain])
    assert svm["spearman"] == pytest.approx(reference.spearman(scores, Y)[0], abs=0.005)
    assert "Optimistic" in results.remarks[-1]


def test_noise_flatters_only_the_published_protocol(tabulate):
    rng, honest, published = np.random.default_rng(0), [], []
    for _ in range(6):
        noise = pd.DataFrame(rng.normal(size=(56, 23))).add_prefix("x").assign(failure=Y)
        found = stepwise_study(tabulate(noise), as_published=True, **QUICK).summary["stepwise"]
        honest.append([model["spearman"] for model in found["models"]])
        published.append(found["as_published"]["svm"]["spearman"])
    assert np.mean(honest, axis=0).max() < 0.1
    assert np.mean(published) > 3 / np.sqrt(55 * 6)  # Three standard errors of an unbiased rs.


def test_the_exploration_matches_scipy_and_scikit_learn(results):
    matrix = stats.spearmanr(np.c_[Y, X]).statistic
    np.testing.assert_allclose(results.tables["spearman"].iloc[:, 1:], matrix)
    pca = PCA().fit(scale(X))
    scores, explained = principal_components(np.c_[X, np.ones(56), np.full(56, np.nan)], 6)
    np.testing.assert_allclose(explained, [*pca.explained_variance_ratio_, 0])
    np.testing.assert_allclose(np.abs(scores[:, :5]), np.abs(pca.transform(scale(X))))


@pytest.mark.parametrize("information", ["aic", "bic"])
def test_an_information_criterion_picks_the_order_inside_each_split(tabulate, information):
    table = tabulate(FRAME)
    results = stepwise_study(table, order=information, resampling="folds", bootstraps=2)
    expected = []
    for train, test in draw_splits(Scheme(), Y, ROWS, [0, SPLITS]):
        fits = reference.forward(X[train], Y[train], 5)[1]
        best = np.argmin([getattr(fit, information) for fit in fits])
        expected += reference.score_orders(X, Y, train, test, best + 1)[1][-1].tolist()
    np.testing.assert_allclose(results.assessment.held_out.scores[0], expected, atol=1e-5)


def test_a_separating_variable_enters_alone_and_firth_gives_it_a_formula(tabulate):
    table = tabulate(FRAME.assign(marker=Y + np.random.default_rng(0).uniform(0, 0.9, 56)))
    results = stepwise_study(table, order=3, as_published=True, **QUICK)
    found = results.summary["stepwise"]
    assert (found["variables"], found["is_finite"]) == (["marker"], False)
    assert "marker" not in found["as_published"]["variables"]
    assert any("--firth" in remark for remark in results.remarks)
    assert "risk_map" in draw_all(results)
    found = stepwise_study(table, firth=True, **QUICK).summary["stepwise"]
    assert found["is_finite"]
    assert found["terms"][1]["low"] > 0


def test_dose_models_are_fitted_on_the_same_splits(tabulate):
    settings = {"resampling": "folds", "folds": 3, **QUICK}
    results = stepwise_study(tabulate(FRAME), dvhs=DVHS, endpoint="failure", **settings)
    dvhs, aucs, pairs = np.array(DVHS, object), [], []
    for train, test in draw_splits(Scheme("folds", 3), Y, ROWS, [0, SPLITS]):
        control = PoissonTCP().fit(dvhs[train], 1 - Y[train]).decision_function(dvhs[test])
        aucs.append(roc_auc_score(Y[test], -control))
        pairs.append(np.bincount(Y[test]).prod())
    models = results.tables["models"].set_index("model")
    assert models.loc["Poisson TCP", "auc"] == pytest.approx(np.average(aucs, weights=pairs))
    groups = results.tables["risk_groups"]
    failure = 1 - PoissonTCP(d50=84.5, gamma50=1.5).probability(DVHS)
    assert groups["Poisson TCP (84.5 Gy, 1.5)"].mean() == pytest.approx(failure.mean())


def test_results_have_the_same_bits_on_any_number_of_threads(tabulate, results):
    again = stepwise_study(tabulate(FRAME), as_published=True, n_jobs=1, **QUICK)
    assert to_json(again.summary) == to_json(results.summary)


@pytest.mark.parametrize(
    ("frame", "reading", "options"),
    [
        (FRAME[["volume", "failure"]], {}, {}),
        (FRAME.assign(same=1.0, twin=FRAME["volume"]), {}, {}),
        (FRAME.assign(volume=FRAME["volume"].where(ROWS % 5 > 0)), {}, {"metric": "mcc"}),
        (FRAME.assign(patient=ROWS // 2), {"group": "patient"}, {"entry": "lr"}),
        (FRAME.assign(failure=1 * (ROWS < 3)), {}, {}),
        (FRAME[["failure"]].assign(rare=1 * (ROWS == 0)).assign(sex=ROWS % 2), {}, {}),
        (FRAME, {}, {"resampling": "bootstrap", "repeats": 3}),
    ],
    ids=["one feature", "constant and twin", "gaps", "groups", "three events", "rare", "bootstrap"],
)
def test_awkward_tables_get_a_whole_study(tabulate, frame, reading, options):
    table = tabulate(frame, **reading)
    results = stepwise_study(table, as_published=True, bootstraps=5, **options)
    assert np.isfinite(results.tables["models"][["spearman", "auc"]].to_numpy()).all()
    assert np.isfinite(results.tables["risk_groups"].to_numpy()).all()
    with styled():
        assert len(report.sections(results)) == 6


def test_a_long_table_gets_folds_and_says_so(tabulate):
    table = tabulate(reference.make_tumours(n_rows=201)[FRAME.columns])
    summary = stepwise_study(table, **QUICK).summary
    assert summary["search"]["resampling"] == "folds"
    assert "--resampling leave-one-out" in summary["data"]["notes"][-1]


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (FRAME.assign(failure=ROWS % 3), {}, "needs two classes"),
        (FRAME.assign(failure=1 * (ROWS < 2)), {}, "has 2 rows, too few"),
        (FRAME, {"order": 6}, "5 varying columns"),
        (FRAME, {"order": "best"}, "'aic' or 'bic'"),
        (FRAME, {"order": 3, "max_order": 2}, "above max_order"),
        (FRAME, {"bootstraps": 0}, "at least 1"),
        (FRAME, {"entry": "score"}, "'wald' or 'lr'"),
        (FRAME, {"endpoint": "failure"}, "need DVHs"),
        (FRAME, {"dvhs": DVHS}, "what the event is"),
        (FRAME, {"dvhs": DVHS[1:], "endpoint": "control"}, "55 DVHs for 56 rows"),
        (FRAME, {"dvhs": {"a": DVHS[0]}, "endpoint": "control"}, "--id"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tabulate, frame, options, message):
    with pytest.raises(InputError, match=message):
        stepwise_study(tabulate(frame), **options)


def test_the_command_matches_dvhs_by_id_and_writes_the_report(tmp_path):
    FRAME.assign(patient=[f"P{row}" for row in ROWS]).to_csv(tmp_path / "table.csv", index=False)
    bins = [
        (f"P{row}", "GTV", *each) for row in ROWS[::-1] for each in zip(*CURVES[row], strict=True)
    ]
    curves = pd.DataFrame(bins, columns=["Patient ID", "Structure", "Dose (Gy)", "Volume (cc)"])
    curves.to_csv(tmp_path / "dvh.csv", index=False)
    options = "--outcome failure --id patient --order 2 --bootstraps 5 --resampling folds --folds 3"
    options += " --form differential --endpoint failure"
    arguments = ["stepwise", tmp_path / "table.csv", *options.split(), "--out", tmp_path / "out"]
    arguments = list(map(str, [*arguments, "--dvh", tmp_path / "dvh.csv"]))
    run = CliRunner().invoke(main, arguments)
    assert run.exit_code == 0, run.output
    assert "The headline estimate is for the logistic formula" in run.output
    found = json.loads((tmp_path / "out" / "summary.json").read_text())["stepwise"]
    expected = PoissonTCP().fit(DVHS, 1 - Y).parameters_
    assert found["dose_models"]["parameters"]["Poisson TCP"] == pytest.approx(expected)
    assert "Model order and model frequency" in (tmp_path / "out" / "report.html").read_text()

    curves[2:].to_csv(tmp_path / "dvh.csv", index=False)
    assert "There is no DVH for 'P55'" in CliRunner().invoke(main, arguments).output


def test_a_complication_gets_the_normal_tissue_models(tabulate):
    options = {"resampling": "folds", "folds": 3, "order": 2, "bootstraps": 5}
    table = tabulate(FRAME.assign(failure=1 - Y))  # Likelier at a higher dose.
    results = stepwise_study(table, dvhs=DVHS, endpoint="complication", **options)
    parameters = results.summary["stepwise"]["dose_models"]["parameters"]
    assert len(parameters) == 2
    assert parameters["LKB"] == pytest.approx(LKB().fit(DVHS, 1 - Y).parameters_)
