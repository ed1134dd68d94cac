import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from tests.reference import make_rows

from foldwise import SVC, GridSearchCV, RandomizedSearchCV


def expected_failures(estimator):
    """Those of the scikit-learn counterpart that still apply."""
    if isinstance(estimator, SVC):
        reason = "gamma='scale' ignores weights, as in scikit-learn"
        return {
            f"check_sample_weight_equivalence_on_{kind}_data": reason
            for kind in ("dense", "sparse")
        }
    return {"check_requires_y_none": "as in scikit-learn"}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        SVC(),
        SVC(kernel="precomputed"),
        GridSearchCV(svm.SVC(), {"C": [0.1, 1.0]}, cv=2, error_score="raise", n_jobs=1),
        RandomizedSearchCV(SVC(), {"C": [0.1, 1.0]}, n_iter=2, cv=2, error_score="raise", n_jobs=1),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "settings",
    [
        {"kernel": "linear", "C": 0.3},
        {"kernel": "poly", "degree": 1, "coef0": 2.0},
        {"kernel": "poly", "coef0": 1.0, "gamma": "auto", "C": 0.1},
        {"class_weight": "balanced", "break_ties": True},
        {"decision_function_shape": "ovo", "class_weight": {1: 3.0}},
        {"kernel": "sigmoid", "gamma": 0.02},
        {"kernel": laplacian_kernel},
    ],
)
def test_attributes_and_outputs_match_scikit_learn(settings, n_classes):
    X, y = make_rows(1, 130, n_classes=n_classes)
    X += 1
    weights = np.random.default_rng(0).uniform(0.5, 2, 100)
    ours, theirs = (
        kind(tol=1e-8, **settings).fit(X[:100], y[:100], weights) for kind in (SVC, svm.SVC)
    )
    ours = pickle.loads(pickle.dumps(ours))
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    public = {name for name in vars(theirs) if name.endswith("_") and name[0] != "_"}
    names = (
        public - {"n_iter_"} | {"n_support_"} | ({"coef_"} if ours.kernel == "linear" else set())
    )
    for name in names:
        np.testing.assert_allclose(
            getattr(ours, name), getattr(theirs, name), atol=2e-3, err_msg=name
        )
    assert ours.n_iter_.shape == theirs.n_iter_.shape


@pytest.mark.parametrize("name", ["sonar", "ionosphere", "vehicle", "german_credit"])
@pytest.mark.parametrize(
    "settings", [{}, {"kernel": "poly", "coef0": 1}, {"kernel": "linear", "C": 0.05}]
)
def test_decision_values_match_on_real_tables(public_table, name, settings):
    X, y = public_table(name)
    X = StandardScaler().fit_transform(X)
    ours, theirs = (
        kind(tol=1e-8, decision_function_shape="ovo", **settings).fit(X[::2], y[::2])
        for kind in (SVC, svm.SVC)
    )
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("density", [0.05, 0.5])
def test_sparse_input_matches_scikit_learn(kernel, density):
    X = sparse.csr_matrix(sparse.random_array((700, 60), density=density, rng=0))
    y = np.arange(700) % 3
    ours, theirs = (
        kind(kernel=kernel, tol=1e-8, decision_function_shape="ovo").fit(X, y)
        for kind in (SVC, svm.SVC)
    )
    for rows in X, X.toarray():
        np.testing.assert_allclose(
            ours.decision_function(rows), theirs.decision_function(X), atol=1e-4
        )
    assert sparse.issparse(ours.support_vectors_)
    if kernel == "linear":
        np.testing.assert_allclose(ours.coef_.toarray(), theirs.coef_.toarray(), atol=1e-4)


def test_max_iter_bounds_the_fit_and_warns():
    with pytest.warns(ConvergenceWarning, match="stopped short"):
        model = SVC(max_iter=3).fit(*make_rows(0))
    assert (model.fit_status_, model.n_iter_[0]) == (1, 3)


def test_probabilities_come_from_scikit_learn():
    X, y = make_rows(0)
    with pytest.warns(FutureWarning):
        ours, theirs = (kind(probability=True, random_state=0).fit(X, y) for kind in (SVC, svm.SVC))
    np.testing.assert_array_equal(ours.predict_proba(X), theirs.predict_proba(X))
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
