"""Cross-validated model search with the answers of scikit-learn, much faster.

Names load on first use, so that the command line need not import scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foldwise.errors import InputError as InputError
    from foldwise.estimators.bayes import NaiveBayes as NaiveBayes
    from foldwise.estimators.c45 import C45Classifier as C45Classifier
    from foldwise.estimators.forest import RandomForestClassifier as RandomForestClassifier
    from foldwise.estimators.logistic import LogisticRegression as LogisticRegression
    from foldwise.estimators.nearest_class import NearestClassClassifier as NearestClassClassifier
    from foldwise.estimators.neighbours import KNeighborsClassifier as KNeighborsClassifier
    from foldwise.estimators.signature import SignatureClassifier as SignatureClassifier
    from foldwise.estimators.svc import SVC as SVC
    from foldwise.model_selection.calibrated import CalibratedClassifier as CalibratedClassifier
    from foldwise.model_selection.permutation import (
        permutation_test_score as permutation_test_score,
    )
    from foldwise.model_selection.search import GridSearchCV as GridSearchCV
    from foldwise.model_selection.search import RandomizedSearchCV as RandomizedSearchCV
    from foldwise.model_selection.validation import cross_val_predict as cross_val_predict
    from foldwise.model_selection.validation import cross_val_score as cross_val_score
    from foldwise.model_selection.validation import cross_validate as cross_validate
    from foldwise.models import load_model as load_model
    from foldwise.report import save_results as save_results
    from foldwise.selectors.discrete import CFS as CFS
    from foldwise.selectors.discrete import Chi2 as Chi2
    from foldwise.selectors.discrete import chi_squared as chi_squared
    from foldwise.selectors.discrete import information_gain as information_gain
    from foldwise.selectors.elimination import RFE as RFE
    from foldwise.selectors.elimination import RFECV as RFECV
    from foldwise.selectors.expression import SelectTails as SelectTails
    from foldwise.selectors.expression import fisher_ratio as fisher_ratio
    from foldwise.selectors.expression import fold_change as fold_change
    from foldwise.selectors.k_best import SelectKBest as SelectKBest
    from foldwise.selectors.sequential import SequentialFeatureSelector as SequentialFeatureSelector
    from foldwise.selectors.stepwise import StepwiseSelector as StepwiseSelector
    from foldwise.studies.assess import assess as assess
    from foldwise.studies.compare import compare_study as compare_study
    from foldwise.studies.signature import signature_study as signature_study
    from foldwise.studies.stepwise import stepwise_study as stepwise_study
    from foldwise.tables import read_table as read_table

_HOMES = {
    "C45Classifier": "estimators.c45",
    "CFS": "selectors.discrete",
    "CalibratedClassifier": "model_selection.calibrated",
    "Chi2": "selectors.discrete",
    "GridSearchCV": "model_selection.search",
    "InputError": "errors",
    "KNeighborsClassifier": "estimators.neighbours",
    "LogisticRegression": "estimators.logistic",
    "NaiveBayes": "estimators.bayes",
    "NearestClassClassifier": "estimators.nearest_class",
    "RFE": "selectors.elimination",
    "RFECV": "selectors.elimination",
    "RandomForestClassifier": "estimators.forest",
    "RandomizedSearchCV": "model_selection.search",
    "SVC": "estimators.svc",
    "SelectKBest": "selectors.k_best",
    "SelectTails": "selectors.expression",
    "SequentialFeatureSelector": "selectors.sequential",
    "SignatureClassifier": "estimators.signature",
    "StepwiseSelector": "selectors.stepwise",
    "assess": "studies.assess",
    "chi_squared": "selectors.discrete",
    "compare_study": "studies.compare",
    "cross_val_predict": "model_selection.validation",
    "cross_val_score": "model_selection.validation",
    "cross_validate": "model_selection.validation",
    "fisher_ratio": "selectors.expression",
    "fold_change": "selectors.expression",
    "information_gain": "selectors.discrete",
    "load_model": "models",
    "permutation_test_score": "model_selection.permutation",
    "read_table": "tables",
    "save_results": "report",
    "signature_study": "studies.signature",
    "stepwise_study": "studies.stepwise",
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
