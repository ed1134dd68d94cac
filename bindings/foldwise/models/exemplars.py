"""Classifiers that compare a new row with training rows, and so hold them, as `rows`."""

from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.models.kind import Fitted, Kind, training_rows
from foldwise.models.layout import Arrays, require
from foldwise_engine.data import ALL, Dataset, Split
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats
from foldwise_engine.learners.nearest_class import Average, NearestClass, group_classes
from foldwise_engine.learners.neighbours.batch import Neighbours
from foldwise_engine.learners.svm.gram import Kernel
from foldwise_engine.learners.svm.model import FittedSVM, fit_svm, score_pairs
from foldwise_engine.learners.svm.rules import LINEAR, POLYNOMIAL, RBF, SIGMOID
from foldwise_engine.learners.svm.voting import vote
from foldwise_engine.plan import Learner
from foldwise_engine.selection.signature import FittedSignature
from foldwise_engine.status import CONVERGED
from foldwise_engine.workers import Threads

_KERNELS = LINEAR, POLYNOMIAL, RBF, SIGMOID  # Saved by their places here.
_LABELLED = {"rows": "float rows features", "labels": "int rows"}
_UNUSED: Any = None  # For the fields of an engine's record that only describe the fitting.


def _fit_svm(learner: Any, fold: Fold, threads: Threads) -> Fitted:
    data = training_rows(fold)
    svm = fit_svm(data, learner)
    rows = data.values[svm.support]
    parameters = svm._asdict() | svm.kernel._asdict()
    parameters |= {
        "kernel": _KERNELS.index(svm.kernel.kind),
        "rows": rows,
        "centre": np.zeros(rows.shape[1]) if svm.centre is None else svm.centre,
    }
    return Fitted(fold.columns, parameters, bool((svm.status == CONVERGED).all()))


def _score_svm(arrays: Arrays, values: Floats, n_classes: int, threads: Threads) -> Floats:
    gamma, coef0, degree = (arrays[name].item() for name in ("gamma", "coef0", "degree"))
    svm = FittedSVM(
        Kernel(_KERNELS[arrays["kernel"].item()], gamma, coef0, degree, values.shape[1]),
        False,
        arrays["centre"],
        np.arange(len(arrays["rows"])),
        arrays["n_support"],
        arrays["multipliers"],
        arrays["intercepts"],
        arrays["is_flat"] != 0,
        _UNUSED,
        _UNUSED,
    )
    return vote(score_pairs(svm, arrays["rows"], values, threads)[None], False)[0][0]


def _check_svm(arrays: Arrays, n_classes: int) -> None:
    counts = arrays["n_support"].tolist()
    is_whole = min(counts) >= 0 and sum(counts) == len(arrays["rows"])
    require(is_whole, "the classes' support vectors do not add up")
    require(0 <= arrays["kernel"] < len(_KERNELS), "its kernel is unknown")
    require(0 <= arrays["degree"] <= 10**9, "its kernel's degree is impossible")
    require(arrays["gamma"] >= 0, "its kernel's gamma is negative")


def _keep_rows(fold: Fold, **parameters: Any) -> Fitted:
    data = training_rows(fold)
    return Fitted(fold.columns, {"rows": data.values, "labels": data.labels, **parameters})


def _check_labels(arrays: Arrays, n_classes: int) -> None:
    is_each = np.array_equal(np.unique(arrays["labels"]), np.arange(n_classes))
    require(is_each, "its rows' labels are not the classes")


def _score_as_in_a_search(
    learner: Learner, arrays: Arrays, values: Floats, n_classes: int, threads: Threads
) -> Floats:
    """For a learner whose fitting is only to remember the rows."""
    n_rows = len(arrays["rows"])
    labels = np.pad(arrays["labels"], (0, len(values)))
    data = Dataset(np.vstack([arrays["rows"], values]), labels, n_classes)
    fold = Fold.of(data, Split(np.arange(n_rows), np.arange(n_rows, len(labels))))
    (batch,) = learner.make_batches([(0, ALL, learner)], n_rows)
    return threads.call(lambda worker: batch.run(fold, worker)).scores[0]


def _fit_neighbours(learner: Neighbours, fold: Fold, threads: Threads) -> Fitted:
    return _keep_rows(fold, by_distance=learner.weights == "distance", **vars(learner))


def _score_neighbours(arrays: Arrays, values: Floats, n_classes: int, threads: Threads) -> Floats:
    learner = Neighbours(
        int(arrays["k"]),
        "distance" if arrays["by_distance"] else "uniform",
        float(arrays["power"]),
        bool(arrays["share_ties"]),
    )
    return _score_as_in_a_search(learner, arrays, values, n_classes, threads)


def _check_neighbours(arrays: Arrays, n_classes: int) -> None:
    _check_labels(arrays, n_classes)
    require(1 <= arrays["k"] <= len(arrays["rows"]), "k is not from 1 to the number of rows")
    require(arrays["power"] >= 1, "its distance's power is under 1")


def _average(arrays: Arrays) -> Average:
    return "mean" if arrays["by_mean"] else "median"


def _fit_nearest(learner: NearestClass, fold: Fold, threads: Threads) -> Fitted:
    return _keep_rows(fold, by_mean=learner.average == "mean", standardise=learner.standardise)


def _score_nearest(arrays: Arrays, values: Floats, n_classes: int, threads: Threads) -> Floats:
    learner = NearestClass(_average(arrays), bool(arrays["standardise"]))
    return _score_as_in_a_search(learner, arrays, values, n_classes, threads)


def _fit_signature(learner: Any, fold: Fold, threads: Threads) -> Fitted:
    fitted = threads.call(lambda worker: learner.fit(fold, worker))
    signature = replace(fold, columns=fitted.signature)
    return _keep_rows(signature, by_mean=fitted.average == "mean", shortest=fitted.shortest)


def _score_signature(arrays: Arrays, values: Floats, n_classes: int, threads: Threads) -> Floats:
    classes = group_classes(arrays["rows"], arrays["labels"], n_classes, standardise=True)
    shortest, length = int(arrays["shortest"]), values.shape[1]
    fitted = FittedSignature(
        _UNUSED, _UNUSED, _UNUSED, shortest, length, False, classes, _average(arrays)
    )
    return threads.call(lambda worker: fitted.vote(values, worker)).probabilities()


def _check_signature(arrays: Arrays, n_classes: int) -> None:
    _check_labels(arrays, n_classes)
    require(n_classes == 2, "a signature has two classes")
    require(1 <= arrays["shortest"] <= len(arrays["fill"]), "its shortest prefix is impossible")


SUPPORT_VECTORS = Kind(
    "support vector machine",
    False,
    {
        "kernel": "int",
        "gamma": "float",
        "coef0": "float",
        "degree": "int",
        "centre": "float features",
        "rows": "float rows features",
        "n_support": "int classes",
        "multipliers": "float rivals rows",
        "intercepts": "float pairs",
        "is_flat": "int pairs",
    },
    _fit_svm,
    _score_svm,
    _check_svm,
)
NEIGHBOURS = Kind(
    "nearest neighbours",
    True,
    _LABELLED | {"k": "int", "by_distance": "int", "power": "float", "share_ties": "int"},
    _fit_neighbours,
    _score_neighbours,
    _check_neighbours,
)
NEAREST_CLASS = Kind(
    "nearest class",
    False,
    _LABELLED | {"by_mean": "int", "standardise": "int"},
    _fit_nearest,
    _score_nearest,
    _check_labels,
)
SIGNATURE = Kind(
    "signature vote",
    True,
    _LABELLED | {"by_mean": "int", "shortest": "int"},
    _fit_signature,
    _score_signature,
    _check_signature,
)
