import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import svm
from sklearn.calibration import _sigmoid_calibration
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.estimator_checks import parametrize_with_checks
from tests.reference import make_rows

from foldwise import SVC, CalibratedClassifier, assess
from foldwise_engine.calibrator import Calibrator, as_margins
from foldwise_engine.procedures.calibration import net_benefit


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([CalibratedClassifier(SVC(), cv=2, n_jobs=1)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e4])
@pytest.mark.parametrize("gap", [1, 20])
def test_two_classes_give_platts_sigmoid(scale, gap):
    rng = np.random.default_rng(0)
    labels = 1 * (rng.random(200) < 0.3)
    scores = rng.normal(size=200) + gap * labels
    slope, offset = _sigmoid_calibration(scores, labels)
    margins = as_margins(scale * scores, False)
    found = Calibrator.fit(margins, labels)(margins)[:, 1]
    np.testing.assert_allclose(found, expit(-slope * scores - offset), atol=1e-5)


def test_several_classes_recover_their_temperature():
    rng = np.random.default_rng(0)
    margins = rng.normal(size=(20_000, 3))
    chances = softmax(2 * margins + [0, 1, -1], axis=1)
    labels = (chances.cumsum(axis=1) < rng.random((20_000, 1))).sum(axis=1)
    np.testing.assert_allclose(Calibrator.fit(margins, labels)(margins), chances, atol=0.03)


def test_calibration_goes_flat_rather_than_reverse_the_ranking():
    X, y = np.random.default_rng(0).normal(size=(60, 4)), np.arange(60) % 2
    with pytest.warns(UserWarning, match="prevalence"):
        model = CalibratedClassifier(svm.SVC()).fit(X, y)
    assert roc_auc_score(y, model.estimator_.decision_function(X)) > 0.75
    np.testing.assert_allclose(model.predict_proba(X), 0.5)


@pytest.mark.parametrize("model", [svm.SVC(class_weight="balanced"), GaussianNB(priors=[0.5, 0.5])])
def test_class_weights_are_undone(model):
    X, y = make_rows(0, 1000, n_classes=5)
    y = y == 0
    assert CalibratedClassifier(model, n_jobs=1).fit(X, y).predict_proba(X)[
        :, 1
    ].mean() == pytest.approx(0.2, abs=0.02)
    calibration = assess(model, {}, X, y).calibration
    assert calibration.probabilities[:, 1].mean() == pytest.approx(0.2, abs=0.01)
    assert (calibration.slope, calibration.intercept) == pytest.approx((1, 0), abs=0.1)


def test_slope_and_intercept_match_statsmodels():
    sm = pytest.importorskip("statsmodels.api")
    result = assess(svm.SVC(), {"C": [0.1, 1, 10]}, *make_rows(1, 90, signal=0.6))
    chances, y = result.calibration.probabilities, result.held_out.labels
    logits, family = np.log(chances[:, 1] / chances[:, 0]), sm.families.Binomial()
    slope = sm.GLM(y, sm.add_constant(logits), family).fit().params[1]
    intercept = sm.GLM(y, np.ones(90), family, offset=logits).fit().params[0]
    assert (result.calibration.slope, result.calibration.intercept) == pytest.approx(
        (slope, intercept), abs=1e-6
    )
    assert result.estimate["brier"].value == pytest.approx(np.mean((chances[:, 1] - y) ** 2))


def test_judged_probabilities_are_not_flattered_by_the_search():
    gains = []
    for seed in range(8):
        X, y = make_rows(seed, 60, 5, signal=0)
        grid = {"C": [0.1, 1, 10, 100], "gamma": [0.01, 0.1, 1, 3]}
        gains.append(0.25 - assess(svm.SVC(), grid, X, y, seed=seed).estimate["brier"].value)
    assert np.mean(gains) < 0.003


def test_net_benefit():
    curve = net_benefit(np.array([1, 1, 0, 0, 0], bool), np.array([0.9, 0.1, 0.2, 0.5, 0.1]))
    at = list(curve.thresholds).index(0.2)
    assert (curve.model[at], curve.treat_all[at]) == pytest.approx((0.2 - 0.4 / 4, 0.4 - 0.6 / 4))
