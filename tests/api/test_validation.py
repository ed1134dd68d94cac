import numpy as np
import pytest
from sklearn import model_selection
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from tests.reference import make_rows

import foldwise

MODELS = [make_pipeline(StandardScaler(), SVC(tol=1e-8)), LinearDiscriminantAnalysis()]


def both(name, *arguments, **options):
    libraries = foldwise, model_selection
    return [getattr(library, name)(*arguments, n_jobs=1, **options) for library in libraries]


@pytest.mark.parametrize("model", MODELS)
def test_cross_validate(model):
    X, y = make_rows(0, signal=0.5)
    everything = dict.fromkeys(["return_train_score", "return_estimator", "return_indices"], True)
    ours, theirs = both("cross_validate", model, X, y, scoring=["roc_auc", "f1"], **everything)
    assert list(ours) == list(theirs)
    for key in "test_roc_auc", "train_roc_auc", "test_f1", "train_f1":
        np.testing.assert_allclose(ours[key], theirs[key])
    np.testing.assert_equal(ours["indices"], theirs["indices"])
    for mine, peer in zip(ours["estimator"], theirs["estimator"], strict=True):
        np.testing.assert_allclose(mine.decision_function(X), peer.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("model", MODELS)
def test_cross_val_score_with_groups_and_lists(model):
    X, y = make_rows(1, n_classes=3, signal=0.5)
    options = {"groups": np.arange(80) // 8, "cv": model_selection.LeaveOneGroupOut()}
    np.testing.assert_allclose(*both("cross_val_score", model, X.tolist(), y.tolist(), **options))


def test_a_search_can_be_cross_validated():
    X, y = make_rows(2, signal=0.5)
    ours, theirs = (
        library.cross_val_score(library.GridSearchCV(SVC(), {"C": [0.1, 1]}), X, y, n_jobs=1)
        for library in (foldwise, model_selection)
    )
    np.testing.assert_allclose(ours, theirs)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_cross_val_predict(model, n_classes):
    X, y = make_rows(3, n_classes=n_classes, signal=0.5)
    y = np.array(["a", "b", "c"])[y]
    np.testing.assert_array_equal(*both("cross_val_predict", model, X, y))
    scores = both("cross_val_predict", model, X, y, method="decision_function")
    np.testing.assert_allclose(*scores, atol=1e-4)


def test_cross_val_predict_needs_a_partition():
    with pytest.raises(ValueError, match="partitions"):
        foldwise.cross_val_predict(SVC(), *make_rows(0), cv=model_selection.ShuffleSplit())
