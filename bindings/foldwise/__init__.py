"""Cross-validated model search with the answers of scikit-learn, much faster.

Names load on first use, so that the command line need not import scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foldwise.errors import InputError as InputError
    from foldwise.estimators.svc import SVC as SVC
    from foldwise.model_selection.search import GridSearchCV as GridSearchCV
    from foldwise.model_selection.search import RandomizedSearchCV as RandomizedSearchCV
    from foldwise.model_selection.validation import cross_val_predict as cross_val_predict
    from foldwise.model_selection.validation import cross_val_score as cross_val_score
    from foldwise.model_selection.validation import cross_validate as cross_validate

_HOMES = {
    "SelectKBest": "selectors.k_best",
    "read_table": "tables",
    "compare_study": "studies.compare",
    "stepwise_study": "studies.stepwise",
    "signature_study": "studies.signature",
    "load_model": "models",
    "CalibratedClassifier": "model_selection.calibrated",
    "assess": "studies.assess",
    "permutation_test_score": "model_selection.permutation",
    "information_gain": "selectors.discrete",
    "chi_squared": "selectors.discrete",
    "Chi2": "selectors.discrete",
    "CFS": "selectors.discrete",
    "RFE": "selectors.elimination",
    "RFECV": "selectors.elimination",
    "fisher_ratio": "selectors.expression",
    "fold_change": "selectors.expression",
    "SelectTails": "selectors.expression",
    "SequentialFeatureSelector": "selectors.sequential",
    "StepwiseSelector": "selectors.stepwise",
    "KNeighborsClassifier": "estimators.neighbours",
    "NearestClassClassifier": "estimators.nearest_class",
    "SignatureClassifier": "estimators.signature",
    "LogisticRegression": "estimators.logistic",
    "NaiveBayes": "estimators.bayes",
    "C45Classifier": "estimators.c45",
    "RandomForestClassifier": "estimators.forest",
    "GridSearchCV": "model_selection.search",
    "InputError": "errors",
    "RandomizedSearchCV": "model_selection.search",
    "SVC": "estimators.svc",
    "cross_val_predict": "model_selection.validation",
    "cross_val_score": "model_selection.validation",
    "cross_validate": "model_selection.validation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("foldwise")
    if name not in _HOMES:
        raise AttributeError(f"module 'foldwise' has no attribute '{name}'")
    return getattr(import_module(f"foldwise.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
