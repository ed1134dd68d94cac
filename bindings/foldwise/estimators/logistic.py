"""Logistic regression."""

import math
import warnings
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import _check_sample_weight, check_is_fitted

from foldwise.errors import InputError
from foldwise.inputs import read_training
from foldwise.parameters import check_params
from foldwise_engine.data import ClassWeight, Dataset
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats
from foldwise_engine.learners.logistic.batch import Logistic
from foldwise_engine.learners.logistic.inference import wald_tests
from foldwise_engine.learners.logistic.model import fit_path
from foldwise_engine.learners.logistic.solver import SEPARATED
from foldwise_engine.status import CONVERGED, UNCONVERGED
from foldwise_engine.workers import Threads

_QUICK_CELLS = 20_000
_DENSE_CELLS = 1 << 18  # A sparse matrix this small is made dense, as is one that is a tenth full.
_MOST_TESTED = 500  # Beyond this many coefficients, their covariance costs more than the fit.


def read_penalty(settings: Mapping[str, Any]) -> tuple[float, float]:
    """C and l1_ratio, after the deprecated `penalty` has had its say."""
    penalty, ratio = settings.get("penalty", "deprecated"), settings["l1_ratio"]
    if penalty == "elasticnet" and ratio is None:
        raise InputError("l1_ratio must be specified when penalty is elasticnet.")
    ratio = {"l1": 1.0, "l2": 0.0}.get(penalty, ratio or 0.0)
    return math.inf if penalty is None else float(settings["C"]), float(ratio)


def describe_logistic(settings: Mapping[str, Any], class_weight: ClassWeight) -> Logistic:
    """The engine's record of a LogisticRegression's parameters."""
    (C, l1_ratio), firth = read_penalty(settings), bool(settings.get("firth"))
    if firth and (C not in (1.0, math.inf) or l1_ratio or settings["solver"] == "liblinear"):
        raise InputError("firth=True replaces the penalty: leave C, l1_ratio and solver alone.")
    limits = float(settings["tol"]), int(settings["max_iter"])
    return Logistic(C, l1_ratio, class_weight, firth, bool(settings["fit_intercept"]), *limits)


class LogisticRegression(linear_model.LogisticRegression):
    """Logistic regression, solved exactly: plain, ridge, lasso, elastic net or Firth's.

    It has the parameters and attributes of `sklearn.linear_model.LogisticRegression`, of which it
    is a subclass. As there, **the default is a ridge with C=1**. `C=np.inf` is maximum likelihood.

    Parameters
    ----------
    firth : bool, default=False
        Replace the penalty by Firth's, which reduces bias and has a finite fit under separation.

    Attributes
    ----------
    converged_ : bool
        Whether the fit is certified optimal. If not, a `ConvergenceWarning` is issued.
    separated_ : bool
        Whether a fit with no penalty found the classes separated, so that no finite fit exists.

    Notes
    -----
    - One solver serves every penalty, so `solver`, `dual`, `warm_start`, `random_state` and
      `verbose` have no effect. `max_iter` counts Newton rounds.
    - `tol` is capped at 1e-7, except for a ridge on over a million rows times coefficients.
    - scikit-learn makes the fit, and `converged_` is None, with `solver="liblinear"` (which
      penalises the intercept), with callbacks, and for a large sparse matrix.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **linear_model.LogisticRegression._parameter_constraints,
        "firth": ["boolean"],
    }

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        firth: bool = False,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.firth = firth

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            How many times each row counts, in the fit and in its standard errors.
        """
        check_params(self)
        settings = describe_logistic(vars(self), self.class_weight)
        if self._is_left_to_scikit_learn(X, settings):
            self.converged_: bool | None = None
            self.separated_: bool | None = None
            self._covariance: Floats | str = "scikit-learn's solver made this fit."
            return super().fit(X, y, sample_weight)
        if self.penalty != "deprecated":
            message = "'penalty' is deprecated. Use l1_ratio, and C=np.inf for no penalty."
            warnings.warn(message, FutureWarning, stacklevel=2)
        X, self.classes_, labels = read_training(self, X, y, accept_sparse="csr")
        X = X.toarray() if sparse.issparse(X) else X
        weights = None if sample_weight is None else _check_sample_weight(sample_weight, X)
        if isinstance(self.class_weight, dict):
            by_class = compute_class_weight(
                self.class_weight, classes=self.classes_, y=self.classes_
            )
            settings = settings._replace(class_weight=tuple(by_class))

        fold = Fold.of(Dataset(X, labels, len(self.classes_), weights))
        obstacle = _obstacle_to_tests(settings, (len(self.classes_) - 1) * X.shape[1])
        models = Threads(1).call(
            lambda worker: fit_path(fold, [settings], worker, with_covariance=not obstacle),
            is_quick=X.size * len(self.classes_) < _QUICK_CELLS,
        )
        self.coef_, self.intercept_ = models.coefs[0], models.intercepts[0]
        self.n_iter_ = np.clip(models.rounds, min(1, self.max_iter), None).astype(np.int32)
        status = int(models.status[0])
        self.converged_, self.separated_ = status == CONVERGED, status == SEPARATED
        if np.isinf(self.intercept_).any():
            obstacle = "Some class has no weight."
        self._covariance = obstacle or _TROUBLE[status]
        if not obstacle and models.covariance is not None:
            self._covariance = models.covariance
        if status != CONVERGED:
            warnings.warn(_TROUBLE[status], ConvergenceWarning, stacklevel=2)
        return self

    def _is_left_to_scikit_learn(self, X: Any, settings: Logistic) -> bool:
        if settings.firth:
            return False
        is_too_sparse = sparse.issparse(X) and math.prod(X.shape) > max(_DENSE_CELLS, 10 * X.nnz)
        return self.solver == "liblinear" or is_too_sparse or hasattr(self, "_skl_callbacks")

    def covariance(self) -> Floats:
        """The covariance of the estimates that `summary` lists: the inverse information.

        Raises
        ------
        InputError
            Where it would mislead: under a ridge or lasso, class weights, separation or
            collinearity, or for a fit that has not converged.
        """
        check_is_fitted(self)
        if isinstance(self._covariance, str):
            raise InputError(f"This fit has no valid standard errors. {self._covariance}")
        return self._covariance.copy()

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Standard errors, Wald tests and odds ratios, for a plain or a Firth fit.

        Parameters
        ----------
        level : float, default=0.95
            The confidence level of the intervals.

        Returns
        -------
        DataFrame
            A row for the intercept and for each feature, in its own units. The columns are `coef`,
            `std_err`, `z`, `p`, `odds_ratio`, and that ratio's interval from `low` to `high`. With
            over two classes, the index has a first level for each class against the first.

        Raises
        ------
        InputError
            As `covariance` does.
        """
        if not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level}.")
        covariance = self.covariance()
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)])
        index, estimates = pd.Index(names), self.coef_
        if len(covariance) > (len(self.classes_) - 1) * len(names):
            index = index.insert(0, "intercept")
            estimates = np.column_stack([self.intercept_, estimates])
        if len(estimates) > 1:
            index = pd.MultiIndex.from_product([self.classes_[1:], index])
            estimates = estimates[1:] - estimates[0]
        coef = estimates.ravel()
        errors, z, p, low, high = wald_tests(coef, covariance, level)
        with np.errstate(over="ignore"):
            ratios = {"odds_ratio": np.exp(coef), "low": np.exp(low), "high": np.exp(high)}
        return pd.DataFrame({"coef": coef, "std_err": errors, "z": z, "p": p} | ratios, index)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        return tags


# Why a fit that could have had a covariance has none, by its status.
_TROUBLE = {
    CONVERGED: "Some features are constant or collinear. Drop those that are redundant.",
    UNCONVERGED: "The solver failed to converge. Raise max_iter, lower C or scale the features.",
    SEPARATED: (
        "The features separate the classes, so no finite maximum-likelihood fit exists and the "
        "size of the coefficients is arbitrary. Use firth=True, or a ridge (a finite C)."
    ),
}


def _obstacle_to_tests(settings: Logistic, n_coefs: int) -> str:
    if settings.is_penalised:
        return (
            f"Its penalty (C={settings.C:g}) shrinks the coefficients. Use C=np.inf for maximum "
            "likelihood, or firth=True."
        )
    if settings.class_weight is not None:
        return "Class weights are not counts of rows. Fit without them."
    return f"It has over {_MOST_TESTED} coefficients." if n_coefs > _MOST_TESTED else ""
