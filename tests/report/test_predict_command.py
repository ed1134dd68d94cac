import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, matthews_corrcoef, roc_auc_score


def summary():
    return json.loads(Path("out/summary.json").read_text())


def test_columns_are_matched_by_name_and_ids_are_carried(cohort, run, search):
    cohort("train.csv")
    assert "score = " in search("--no-report").stdout
    new = cohort("new.csv", seed=1)
    new.loc[0, "patient"] = "=1+1"
    assert "External validation on 90 rows" in run("predict out new.csv --out whole.csv").stdout
    new[["b", "patient", "a"]].to_csv("new.csv", index=False)
    assert "External" not in run("predict out new.csv --id patient --out part.csv").stdout
    whole, part = pd.read_csv("whole.csv"), pd.read_csv("part.csv")
    assert part.pop("patient").tolist() == ["'=1+1", *new["patient"][1:]]
    pd.testing.assert_frame_equal(whole, part)
    assert (whole["predicted"] == (whole["probability"] > 1 / 3)).all()


def test_external_validation_agrees_with_other_libraries(cohort, run, search):
    api = pytest.importorskip("statsmodels.api")
    cohort("train.csv")
    new = cohort("new.csv", seed=1, n_rows=300, signal=0.7)
    assert search("--test", "new.csv").exit_code == 0
    run("predict out new.csv")
    risks, called = pd.read_csv("predictions.csv").to_numpy().T
    external, y = summary()["external"], new["y"].to_numpy()
    estimate, logits = external["estimate"], np.log(risks / (1 - risks))
    assert estimate["auc"]["value"] == pytest.approx(roc_auc_score(y, risks))
    assert estimate["mcc"]["value"] == pytest.approx(matthews_corrcoef(y, called))
    assert estimate["brier"]["value"] == pytest.approx(brier_score_loss(y, risks))
    wins = risks[y == 1, None] > risks[y == 0]
    delong = np.sqrt(wins.mean(axis=1).var() / 100 + wins.mean(axis=0).var() / 200)
    width = estimate["auc"]["high"] - estimate["auc"]["low"]
    assert width == pytest.approx(2 * 1.96 * delong, rel=0.1)
    fits = {
        "slope": api.Logit(y, np.c_[logits, np.ones(300)]),
        "intercept": api.Logit(y, np.ones(300), offset=logits),
    }
    for name, model in fits.items():
        fit = model.fit(disp=False, cov_type="HC0")
        expected = [fit.params[0], *fit.conf_int()[0]]
        assert list(external["calibration"][name].values()) == pytest.approx(expected, abs=1e-5)
    assert "On 300 external rows" in Path("out/report.html").read_text("utf-8")


def test_three_classes_are_predicted_and_validated(cohort, run, search):
    cohort("train.csv", classes=["low", "mid", "high"])
    new = cohort("new.csv", seed=1, classes=["low", "mid", "high"])
    assert search("--test", "new.csv").exit_code == 0
    run("predict out new.csv")
    found = pd.read_csv("predictions.csv")
    by_class = found.filter(like="probability_")
    assert (by_class.idxmax(axis=1) == "probability_" + found["predicted"]).all()
    accuracy = summary()["external"]["estimate"]["accuracy"]["value"]
    assert accuracy == pytest.approx((found["predicted"] == new["y"]).mean())
    assert "0.33, which guessing" in Path("out/report.html").read_text("utf-8")


@pytest.mark.parametrize("column", ["y", "d"])
def test_a_bad_test_table_stops_the_study_before_any_fit(cohort, search, column):
    cohort("train.csv").drop(columns=column).to_csv("new.csv", index=False)
    result = search("--test", "new.csv")
    assert result.exit_code == 1
    assert f"'{column}'" in result.stderr
    assert not Path("out").exists()


def test_the_test_table_is_part_of_the_fingerprint(cohort, search):
    cohort("train.csv")
    cohort("new.csv", seed=1)
    for _ in range(2):
        assert search("--test", "new.csv", "--no-report").exit_code == 0
    cohort("new.csv", seed=2)
    assert "holds other results" in search("--test", "new.csv").stderr


def test_predict_overwrites_nothing_unasked(cohort, run, search):
    cohort("train.csv")
    search("--no-report")
    Path("mine.csv").write_text("mine")
    assert "exists" in run("predict out train.csv --out mine.csv").stderr
    assert Path("mine.csv").read_text() == "mine"
    assert "optimistic" in run("predict out train.csv --out mine.csv --overwrite").stdout
    assert "to be read" in run("predict out train.csv --out train.csv --overwrite").stderr
    assert "model.json" in run("predict . train.csv").stderr
