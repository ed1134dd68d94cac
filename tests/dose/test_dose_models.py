import pickle

import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import cross_val_predict

from foldwise.dose import (
    DVH,
    LKB,
    CellKillTCP,
    CriticalVolumeNTCP,
    LinearQuadraticTCP,
    PoissonTCP,
)
from foldwise.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")
TRUE_LKB = {"d50": 45, "m": 0.2, "a": 4}


def six_digits(value):
    return pytest.approx(value, abs=5e-7)


def voxels(doses):
    return DVH(doses, np.ones(len(doses)), form="differential", dose_unit="Gy", volume_unit="cc")


def simulate(model, n_patients, seed=0, skew=1.0):
    """Return DVHs of varied shape, and outcomes drawn from the model. Skew 0.1 makes tumours."""
    rng = np.random.default_rng(seed)
    shapes = rng.beta(*rng.uniform(0.6, 6, (2, n_patients, 1)), (n_patients, 12)) ** skew
    dvhs = [voxels(doses) for doses in shapes * rng.uniform(20, 90, (n_patients, 1))]
    if isinstance(model, LinearQuadraticTCP):
        dvhs = [dvh.bed(30, 10) for dvh in dvhs]
    return dvhs, rng.random(n_patients) < model.probability(dvhs)


def lkb_loss(dvhs, events, d50, m, a):
    geud = stats.pmean(np.array([dvh.doses for dvh in dvhs]), a, axis=1)
    return -stats.norm.logcdf(np.where(events, 1, -1) * (geud - d50) / (m * d50)).sum()


def test_worked_example_of_an_organ(example_a):
    assert LKB().probability(example_a) == six_digits(0.168947)
    assert LKB(a=2).probability(example_a) == six_digits(0.326258)
    assert LKB().probability(example_a.eqd2(30, 3)) == six_digits(0.107693)
    assert CriticalVolumeNTCP().probability(example_a) == six_digits(0.708860)


def test_worked_example_of_a_tumour(example_b):
    eqd2, bed = example_b.eqd2(35, 10), example_b.bed(35, 10)
    assert PoissonTCP().probability(example_b) == six_digits(0.320250)
    assert PoissonTCP().probability(eqd2) == six_digits(0.304144)
    assert PoissonTCP(d50=84.5, gamma50=1.5).probability(example_b) == six_digits(0.277147)
    assert PoissonTCP(d50=84.5, gamma50=1.5).probability(eqd2) == six_digits(0.283015)
    assert LinearQuadraticTCP().probability(bed) == six_digits(0.929234)
    regrowing = LinearQuadraticTCP(treatment_days=46, lag_days=21, doubling_days=5)
    assert regrowing.probability(bed) == six_digits(0.095501)
    assert CellKillTCP(d50=67.284995).probability(example_b) == six_digits(0.5)


def test_a_tumour_with_more_cells_needs_more_dose(example_b):
    # 1 / 0.56 times the cells cost one more 2 Gy fraction.
    model = CellKillTCP(d50=67.284995 - 2, reference_cc=50 * 0.56)
    assert model.probability(example_b) == six_digits(0.5)


@pytest.mark.parametrize("model", [LKB(), CriticalVolumeNTCP(), PoissonTCP(), CellKillTCP()])
def test_scores_stay_finite_at_extreme_doses(model):
    dvhs = [voxels([0]), voxels([0, 30]), voxels([70]), voxels([1e5])]
    scores = clone(model).set_params(fixed="all").fit(dvhs, [0, 1, 0, 1]).decision_function(dvhs)
    assert np.isfinite(scores).all()
    assert (np.diff(scores) > 0).all()


@pytest.mark.parametrize(
    ("model", "truth", "skew"),
    [
        (LKB, TRUE_LKB, 1),
        (CriticalVolumeNTCP, {"d50": 35, "gamma50": 1.2, "mu_cr": 0.4, "sigma": 0.6}, 1),
        (PoissonTCP, {"d50": 50, "gamma50": 1.5}, 0.1),
        (CellKillTCP, {"d50": 50, "gamma50": 1.5}, 0.1),
        (LinearQuadraticTCP, {"alpha": 0.08, "n0": 100}, 0.1),
    ],
)
def test_fits_recover_simulated_parameters(model, truth, skew):
    fitted = model().fit(*simulate(model(**truth), 1500, skew=skew))
    intervals = fitted.intervals(level=0.99)
    assert intervals.keys() == truth.keys()
    for name, (low, high) in intervals.items():
        assert truth[name] / 3 < low < truth[name] < high < truth[name] * 3


def test_lkb_is_unbiased_and_its_intervals_cover():
    fits = [LKB().fit(*simulate(LKB(**TRUE_LKB), 500, seed)) for seed in range(20)]
    for name, truth in TRUE_LKB.items():
        assert np.median([fit.parameters_[name] for fit in fits]) == pytest.approx(truth, rel=0.1)
    covered = [
        low < TRUE_LKB[name] < high for f in fits for name, (low, high) in f.intervals().items()
    ]
    assert np.mean(covered) >= 0.88  # 2.5 standard errors below 95%.


def test_fit_and_profile_match_an_independent_likelihood():
    dvhs, events = simulate(LKB(**TRUE_LKB), 200)
    model = LKB().fit(dvhs, events)

    def minimum(**held):
        free = [name for name in TRUE_LKB if name not in held]
        return optimize.minimize(
            lambda x: lkb_loss(dvhs, events, **held, **dict(zip(free, x, strict=True))),
            [TRUE_LKB[name] for name in free],
            method="Nelder-Mead",
            bounds=[(0.01, 100)] * len(free),
        ).fun

    assert model.log_likelihood_ == pytest.approx(-minimum(), abs=1e-5)
    for limit in model.intervals()["d50"]:
        deviance = 2 * (minimum(d50=limit) + model.log_likelihood_)
        assert deviance == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-3)


def test_bootstrap_is_seeded_and_agrees_with_the_profile():
    model = LKB(a=4, fixed=["a"]).fit(*simulate(LKB(**TRUE_LKB), 400))
    intervals = model.intervals("bootstrap", n_resamples=200)
    assert model.parameters_["a"] == 4
    assert list(intervals) == ["d50", "m"]
    for name, (low, high) in model.intervals().items():
        assert intervals[name] == pytest.approx((low, high), abs=0.2 * (high - low))
    few = [model.intervals("bootstrap", n_resamples=5, random_state=seed) for seed in (1, 1, 2)]
    assert few[0] == few[1] != few[2]


def test_an_interval_is_open_where_the_data_say_nothing():
    rng = np.random.default_rng(0)
    uniform = [voxels([dose]) for dose in rng.uniform(10, 60, 100)]  # Their gEUD ignores a.
    model = LKB().fit(uniform, rng.random(100) < LKB().probability(uniform))
    assert model.intervals()["a"] == (-np.inf, np.inf)


def test_doubtful_fits_warn():
    dvhs, events = simulate(LKB(**TRUE_LKB), 100)
    with pytest.warns(ConvergenceWarning, match="likelier at higher dose"):
        LKB().fit(dvhs, ~events)
    with pytest.warns(ConvergenceWarning, match="separates the classes"):
        LKB(fixed="a").fit([voxels([dose]) for dose in (10, 20, 50, 60)], [0, 0, 1, 1])


def test_models_are_scikit_learn_classifiers():
    dvhs, events = simulate(LKB(**TRUE_LKB), 100)
    labels = np.where(events, "yes", "no")
    published = LKB(**TRUE_LKB, fixed="all")
    assert is_classifier(published)
    held_out = cross_val_predict(published, dvhs, labels, method="predict_proba")
    np.testing.assert_allclose(held_out[:, 1], published.probability(dvhs))
    np.testing.assert_allclose(held_out.sum(axis=1), 1)
    with pytest.raises(NotFittedError):
        published.predict(dvhs)

    model = pickle.loads(pickle.dumps(LKB().fit(dvhs, labels)))
    probabilities = LKB(**model.parameters_).probability(dvhs)
    np.testing.assert_allclose(model.probability(dvhs), probabilities)
    np.testing.assert_array_equal(model.predict(dvhs), np.where(probabilities > 0.5, "yes", "no"))


def test_unusable_input_is_refused(example_a):
    pair, eqd2 = [example_a, example_a], example_a.eqd2(30, 3)
    calls = {
        "a DVH for each patient": lambda: LKB().fit(np.ones((2, 3)), [0, 1]),
        "2 DVHs but 3 outcomes": lambda: LKB().fit(pair, [0, 1, 1]),
        "two classes": lambda: LKB().fit(pair, [1, np.nan]),
        "mix EQD2 and physical dose": lambda: LKB().probability([example_a, eqd2]),
        "fitted to physical dose": lambda: LKB(fixed="all").fit(pair, [0, 1]).predict([eqd2]),
        "needs BED": lambda: LinearQuadraticTCP().probability(example_a),
        "m must be a positive": lambda: LKB(m=0).probability(example_a),
        "mu_cr is a fraction": lambda: CriticalVolumeNTCP(mu_cr=23).probability(example_a),
        "not 'n'": lambda: LKB(fixed=["n"]).fit(pair, [0, 1]),
    }
    for cause, call in calls.items():
        with pytest.raises(InputError, match=cause):
            call()
