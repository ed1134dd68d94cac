"""Grid and randomised search."""

import time
import warnings
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from joblib import parallel_config
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics._scorer import _MultimetricScorer
from sklearn.model_selection._search import BaseSearchCV
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import _check_method_params, check_is_fitted, indexable

from foldwise.cores import count_jobs
from foldwise.errors import InputError
from foldwise.model_selection.dispatch import cross_evaluate
from foldwise.model_selection.exact import configure, fit_exactly
from foldwise.model_selection.known.entry import Params
from foldwise.model_selection.results import format_results
from foldwise.model_selection.scoring import OWN_NAMES, by_name, find_metric, make_scorer, sign_of
from foldwise.model_selection.sheet import Sheet
from foldwise.model_selection.task import Task
from foldwise.parameters import check_params
from foldwise.running import Running
from foldwise_engine.procedures.correction import Corrector
from foldwise_engine.procedures.intervals import Interval
from foldwise_engine.workers import Threads

_SCORING = {"scoring": [*BaseSearchCV._parameter_constraints["scoring"], StrOptions(OWN_NAMES)]}

_DOCSTRING = """{summary}

    It has the parameters and attributes of `sklearn.model_selection.{name}`, of which it is a
    subclass, except that `n_jobs=None` uses all cores. `scoring` also takes "sensitivity",
    "specificity", "spearman", and pooled metrics such as "pooled_roc_auc".

    Parameters
    ----------
    memory : str or float, optional
        A budget such as "4GB", or in bytes. By default, half of what the machine allows.
    checkpoint : path, optional
        A folder that keeps finished batches, so that the same search resumes after a stop.
    client : dask.distributed.Client, optional
        Runs the fits on its workers.
    backend : {{"cpu", "cuda"}}
        Where the SVMs are solved.

    Attributes
    ----------
    cv_results_ : dict
        With one more key, "converged": whether all of a candidate's fits are certified optimal.
    held_out_ : HeldOut or None
        Every candidate's scores and predictions for the test rows. None if no candidate ran on the
        engine, or if they would take over 512 MB.
    path_ : {{"engine", "scikit-learn", "mixed"}}
        What fitted the candidates.
    path_reason_ : str
        Why.
    """


class _Search(BaseSearchCV):
    def _candidates(self) -> Any:
        raise NotImplementedError

    def _store(self, arguments: Params) -> None:
        for name in self._get_param_names():
            setattr(self, name, arguments[name])

    def __sklearn_clone__(self) -> Self:
        """Clones share the Dask client, which cannot be copied."""
        twin = super(_Search, copy(self)).__sklearn_clone__()
        twin.client = self.client
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"client": None}

    def _get_scorers(self) -> tuple[Any, Any]:
        scorer = make_scorer(self.estimator, self.scoring, self.error_score)
        if not isinstance(scorer, _MultimetricScorer) or callable(self.scoring):
            return scorer, "score"
        self._check_refit_for_multimetric(by_name(scorer))
        return scorer, self.refit

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Try every candidate on every split, then refit the best on all rows.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,), optional
        **params
            `groups` for the splitter, and parameters of the estimator's `fit`.
        """
        if getattr(self, "_skl_callbacks", None):
            self.path_, self.path_reason_ = "scikit-learn", "callbacks expect a call for each fit"
            self.held_out_ = None
            with parallel_config(n_jobs=-1):
                return super().fit(X, y, **params)
        check_params(self)
        scorer, _ = self._get_scorers()
        X, y = indexable(X, y)
        routed = self._get_routed_params_for_fit(_check_method_params(X, params))
        splitter = model_selection.check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        folds = list(splitter.split(X, y, **routed.splitter.split))
        task = Task(self.estimator, X, y, folds, routed.estimator.fit, routed.scorer.score)
        running = Running(self.n_jobs, self.memory, self.checkpoint, self.client, self.backend)
        running.check_size(self._candidates(), 8 * (len(by_name(scorer)) + 4) * len(folds))
        candidates = list(self._candidates())
        if self.verbose > 0:
            print(
                f"Fitting {len(folds)} folds for each of {len(candidates)} candidates, "
                f"totalling {len(folds) * len(candidates)} fits"
            )
        sheet = cross_evaluate(
            task,
            candidates,
            scorer,
            running,
            verbose=self.verbose,
            pre_dispatch=self.pre_dispatch,
            error_score=self.error_score,
            return_train_score=self.return_train_score,
        )
        results = format_results(sheet, candidates)
        if sheet.is_multimetric:
            self._check_refit_for_multimetric(sheet.metric_names())
        if self.refit or not sheet.is_multimetric:
            self._choose(results, self.refit if sheet.is_multimetric else "score", sheet)
        if self.refit:
            self._refit(task, is_fast=self.best_index_ not in sheet.reasons)

        self.cv_results_, self.held_out_ = results, sheet.held_out
        if sheet.held_out is not None:
            groups = params.get("groups")
            units = np.arange(len(task.labels)) if groups is None else np.ravel(groups)
            self._classes, self._units = task.classes, np.unique(units, return_inverse=True)[1]
        self.n_splits_, self.multimetric_ = len(folds), sheet.is_multimetric
        self.scorer_ = by_name(scorer) if isinstance(scorer, _MultimetricScorer) else scorer
        self.path_, self.path_reason_ = sheet.describe_path()
        return self

    def corrected_score(self, seed: int = 0) -> Interval:
        """`best_score_` without the optimism of having chosen the best, and a 95% interval.

        It is the bootstrap bias correction of `foldwise.assess`, on this search's held-out scores.
        Groups given to `fit` are resampled whole; sample weights are not used.

        Returns
        -------
        Interval
            The named tuple (value, low, high).
        """
        check_is_fitted(self, "best_index_")
        scorer = self.scorer_[self.refit] if isinstance(self.scorer_, dict) else self.scorer_
        metric = find_metric(scorer, self._classes) if self.path_ == "engine" else None
        if metric is None or self.held_out_ is None:
            raise InputError(
                "The correction needs held_out_ for every candidate, and a metric that the engine "
                "computes. foldwise.assess corrects any classifier."
            )
        threads = Threads(count_jobs(self.n_jobs))
        contenders = np.flatnonzero((self.held_out_.predicted >= 0).all(axis=1))
        corrector = Corrector(self.held_out_, self._units, metric, seed, threads)
        value, low, high = corrector.correct(contenders, [metric])[0].interval()
        return Interval(value, low, high) if sign_of(metric) > 0 else Interval(-value, -high, -low)

    def _choose(self, results: dict[str, Any], metric: Any, sheet: Sheet) -> None:
        if not callable(self.refit) and np.isnan(results[f"mean_test_{metric}"]).all():
            raise InputError(
                "No candidate has a score on every split, so none can be the best. The warnings "
                "give the cause; often some folds hold only one class. Use fewer, stratified "
                "folds, or a pooled metric such as scoring='pooled_roc_auc'."
            )
        self.best_index_ = self._select_best_index(self.refit, metric, results)
        self.best_params_ = results["params"][self.best_index_]
        if not callable(self.refit):
            self.best_score_ = results[f"mean_test_{metric}"][self.best_index_]
        if sheet.is_unconverged[self.best_index_].any():
            message = f"The best candidate, {self.best_params_}, did not converge on every split."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _refit(self, task: Task, is_fast: bool) -> None:
        best, started = configure(self.estimator, self.best_params_), time.perf_counter()
        if is_fast:
            best = fit_exactly(best, task.cheapest_form(), task.y, task.fit_params)
        else:
            best.fit(*([task.X] if task.y is None else [task.X, task.y]), **task.fit_params)
        self.best_estimator_, self.refit_time_ = best, time.perf_counter() - started
        if hasattr(best, "feature_names_in_"):
            self.feature_names_in_ = best.feature_names_in_


class GridSearchCV(_Search, model_selection.GridSearchCV):
    __doc__ = _DOCSTRING.format(
        summary="Exhaustive search over a grid of parameters.", name="GridSearchCV"
    )
    _parameter_constraints: ClassVar = (
        model_selection.GridSearchCV._parameter_constraints | _SCORING
    )

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: Any = "2*n_jobs",
        error_score: Any = np.nan,
        return_train_score: bool = False,
        memory: float | str | None = None,
        checkpoint: Any = None,
        client: Any = None,
        backend: str = "cpu",
    ) -> None:
        self._store(locals())

    def _candidates(self) -> Any:
        return model_selection.ParameterGrid(self.param_grid)


class RandomizedSearchCV(_Search, model_selection.RandomizedSearchCV):
    __doc__ = _DOCSTRING.format(
        summary="Search over parameters drawn at random.", name="RandomizedSearchCV"
    )
    _parameter_constraints: ClassVar = (
        model_selection.RandomizedSearchCV._parameter_constraints | _SCORING
    )

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int = 10,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: Any = "2*n_jobs",
        random_state: Any = None,
        error_score: Any = np.nan,
        return_train_score: bool = False,
        memory: float | str | None = None,
        checkpoint: Any = None,
        client: Any = None,
        backend: str = "cpu",
    ) -> None:
        self._store(locals())

    def _candidates(self) -> Any:
        return model_selection.ParameterSampler(
            self.param_distributions, self.n_iter, random_state=self.random_state
        )
