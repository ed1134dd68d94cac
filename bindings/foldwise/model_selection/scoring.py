"""Scorers: the ones that the engine computes itself, and foldwise's own names."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.metrics._scorer import _MultimetricScorer, _PassthroughScorer, _Scorer

from foldwise.errors import InputError
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.metrics import PROBABILITY_METRICS, RANK_METRICS, Judge, Metric

_POOLED = "pooled_"
_METRIC_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced_accuracy",
    "sensitivity": "sensitivity",
    "recall": "sensitivity",
    "specificity": "specificity",
    "precision": "precision",
    "f1": "f1",
    "matthews_corrcoef": "mcc",
    "roc_auc": "auc",
    "average_precision": "average_precision",
    "spearman": "spearman",
    "neg_log_loss": "log_loss",
    "neg_brier_score": "brier",
}
OWN_NAMES = {"sensitivity", "specificity", "spearman", *(_POOLED + name for name in _METRIC_NAMES)}

_FOR_ANY_CLASSES = ("accuracy", "balanced_accuracy", "mcc", *PROBABILITY_METRICS)
_FUNCTIONS = {
    metrics.accuracy_score: "accuracy",
    metrics.balanced_accuracy_score: "balanced_accuracy",
    metrics.matthews_corrcoef: "mcc",
    metrics.recall_score: "sensitivity",
    metrics.precision_score: "precision",
    metrics.f1_score: "f1",
    metrics.log_loss: "log_loss",
    metrics.brier_score_loss: "brier",
    metrics.roc_auc_score: "auc",
    metrics.average_precision_score: "average_precision",
}


@dataclass(frozen=True)
class OwnScorer:
    """A scorer behind one of foldwise's names. The later of two classes is the event."""

    metric: Metric
    is_pooled: bool

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        classes = np.union1d(estimator.classes_, y)
        scores, predicted = self.respond(estimator, X, classes)
        weights = None if sample_weight is None else np.asarray(sample_weight, np.float64)
        labels = np.searchsorted(classes, np.ravel(y))
        judge = Judge(labels, scores[None], predicted[None], len(classes), weights)
        return sign_of(self.metric) * float(judge(self.metric)[0])

    def _accept_sample_weight(self) -> bool:
        """scikit-learn asks this of each of several scorers."""
        return True

    def check_classes(self, n_classes: int) -> None:
        if n_classes != 2 and self.metric.name not in _FOR_ANY_CLASSES:
            raise InputError(f"The metric '{self.metric.name}' needs two classes, not {n_classes}.")

    def respond(self, estimator: Any, X: Any, classes: Any) -> tuple[Floats, Ints]:
        """The scores and the predicted classes that the metric is computed from."""
        self.check_classes(len(classes))
        predicted = np.searchsorted(classes, estimator.predict(X))
        if self.metric.name in RANK_METRICS and hasattr(estimator, "decision_function"):
            return np.asarray(estimator.decision_function(X), np.float64), predicted
        chances = np.zeros((len(predicted), len(classes)))
        if self.metric.name in (*RANK_METRICS, *PROBABILITY_METRICS):
            chances[:, np.searchsorted(classes, estimator.classes_)] = estimator.predict_proba(X)
        return chances[:, 1] if len(classes) == 2 else chances, predicted


def is_pooled(scorer: Any) -> bool:
    return isinstance(scorer, OwnScorer) and scorer.is_pooled


def make_scorer(estimator: Any, scoring: Any, error_score: Any) -> Any:
    """`sklearn.metrics.check_scoring`, with foldwise's names too."""

    def own(name: Any) -> Any:
        if not (isinstance(name, str) and name in OWN_NAMES):
            return name
        return OwnScorer(
            Metric(_METRIC_NAMES[name.removeprefix(_POOLED)]), name.startswith(_POOLED)
        )

    if isinstance(scoring, list | tuple | set) and any(own(name) is not name for name in scoring):
        scoring = {name: name for name in scoring}
    if isinstance(scoring, dict):
        scoring = {key: own(name) for key, name in scoring.items()}
    return metrics.check_scoring(estimator, own(scoring), raise_exc=error_score == "raise")


def by_name(scorer: Any) -> dict[str, Any]:
    return scorer._scorers if isinstance(scorer, _MultimetricScorer) else {"score": scorer}


def response_methods(scorer: Any) -> tuple[str, ...]:
    """The methods that a scorer can work from, preferred first."""
    if isinstance(scorer, OwnScorer):
        return _responses_for(scorer.metric.name)
    methods = scorer._response_method if isinstance(scorer, _Scorer) else "predict"
    return (methods,) if isinstance(methods, str) else tuple(methods)


def _responses_for(name: str) -> tuple[str, ...]:
    if name in RANK_METRICS:
        return "decision_function", "predict_proba"
    return ("predict_proba",) if name in PROBABILITY_METRICS else ("predict",)


def sign_of(metric: Metric) -> float:
    """Scorers negate losses, so that higher is always better."""
    return -1.0 if metric.name in PROBABILITY_METRICS else 1.0


def find_metric(scorer: Any, classes: Any) -> Metric | None:
    """The engine's equal of a scorer, if it has one that holds for these classes."""
    if isinstance(scorer, OwnScorer):
        scorer.check_classes(len(classes))
        return scorer.metric
    if type(scorer) is _PassthroughScorer:
        return Metric("accuracy")
    if type(scorer) is not _Scorer:
        return None
    name = next((name for known, name in _FUNCTIONS.items() if known is scorer._score_func), None)
    if name is None or scorer._sign != sign_of(Metric(name)):
        return None
    if response_methods(scorer) != _responses_for(name):
        return None
    if name == "brier" and classes.tolist() not in ([0, 1], [-1, 1]):
        return None  # Its default for the event holds only for these labels.

    options = dict(scorer._kwargs)
    if name in _FOR_ANY_CLASSES:
        return None if options else Metric(name)
    event, average = classes[-1] if name == "auc" else options.pop("pos_label", 1), "binary"
    if name not in RANK_METRICS:
        average = options.pop("average", average)
        if options.get("zero_division") in (0, "warn"):
            del options["zero_division"]
    if not options and average in ("macro", "micro", "weighted"):
        return Metric(name, average=average)  # type: ignore[arg-type]
    if not options and average == "binary" and len(classes) == 2 and event in classes.tolist():
        return Metric(name, classes.tolist().index(event))
    return None
