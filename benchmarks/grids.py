"""The searches that are timed, and the loop that an expert would write for them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.model_selection import ParameterGrid, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, _libsvm
from threadpoolctl import threadpool_limits

CORES = 2
PEER_LIMIT = 1_000_000  # Iterations at which a peer's fit is stopped, which flatters the peer.

_SHARED = {"select__k": list(range(1, 11)), "svc__C": [1, 10, 100]}
PAPER_GRID = [
    {**_SHARED, "svc__kernel": ["rbf"], "svc__gamma": [0.5 / s**2 for s in (0.5, 1, 2, 3, 4, 5)]},
    {
        **_SHARED,
        "svc__kernel": ["poly"],
        "svc__gamma": [1],
        "svc__degree": [1, 2, 3, 4],
        "svc__coef0": [0, 1],
    },
    {**_SHARED, "svc__kernel": ["linear"]},
]
RBF_GRID = {"C": np.logspace(-3, 3, 7), "gamma": np.logspace(-4, 0, 5)}


def folds(n_splits):
    return StratifiedKFold(n_splits, shuffle=True, random_state=0)


def paper_pipeline(scaler):
    svc = SVC(class_weight="balanced", max_iter=PEER_LIMIT)
    return Pipeline([("scale", scaler), ("select", SelectKBest()), ("svc", svc)])


def paper_search(search, scaler, X, y, n_jobs=CORES):
    """45 SVMs with balanced weights x the top 1 to 10 features x 10 folds."""
    pipeline = paper_pipeline(scaler)
    scoring = "roc_auc" if len(set(y)) == 2 else "balanced_accuracy"
    return search(pipeline, PAPER_GRID, cv=folds(10), scoring=scoring, n_jobs=n_jobs).fit(X, y)


def _hand_fold(scaler, X, y, train, test):
    scaled = clone(scaler).fit(X[train]).transform(X)
    ranking = np.argsort(
        np.nan_to_num(f_classif(scaled[train], y[train])[0], nan=-1), kind="stable"
    )
    weights = len(train) / (2 * np.bincount(y[train]))
    rows, n = np.r_[train, test], len(train)
    kernels, outputs = {}, []
    candidates = list(ParameterGrid(PAPER_GRID))
    for index in sorted(range(len(candidates)), key=lambda at: candidates[at]["select__k"]):
        params = {name.split("__")[1]: value for name, value in candidates[index].items()}
        cost, k = params.pop("C"), params["k"]
        if k not in kernels:
            features = scaled[np.ix_(rows, ranking[-k:])]
            products, lengths = features @ features[:n].T, (features**2).sum(axis=1)
            kernels = {k: lengths[:, None] + lengths[:n] - 2 * products}
        key = tuple(params.items())
        if key not in kernels:
            kernels[key] = (
                np.exp(-params["gamma"] * kernels[k])
                if params["kernel"] == "rbf"
                else (products + params.get("coef0", 0)) ** params.get("degree", 1)
            )
        support, _, _, signed, intercept, _, _, stopped, _ = _libsvm.fit(
            kernels[key][:n],
            y[train].astype(float),
            kernel="precomputed",
            C=cost,
            class_weight=weights,
            max_iter=PEER_LIMIT,
        )
        scores = -(kernels[key][n:, support] @ signed[0] + intercept[0])
        shares = np.abs(signed[0]) / (cost * weights[y[train][support]])
        has_intercept = ((shares > 1e-9) & (shares < 1 - 1e-9)).any()
        outputs.append((index, scores, has_intercept and not stopped))
    _, scores, is_comparable = zip(*sorted(outputs, key=lambda output: output[0]), strict=True)
    events = y[test] == 1
    ranks = rankdata(scores, axis=1)[:, events].mean(axis=1)
    aucs = (ranks - (events.sum() + 1) / 2) / (~events).sum()
    return np.array(scores), np.repeat(np.array(is_comparable)[:, None], len(test), axis=1), aucs


def hand_loop(scaler, X, y):
    """The paper's search with one ranking and one matrix per kernel and fold, on raw LIBSVM.

    Return the held-out scores, where LIBSVM converged to a unique intercept, and the mean AUCs.
    """
    y = np.unique(y, return_inverse=True)[1]
    _libsvm.set_verbosity_wrap(0)
    with threadpool_limits(1), ThreadPoolExecutor(CORES) as pool:
        by_fold = pool.map(lambda fold: _hand_fold(scaler, X, y, *fold), folds(10).split(X, y))
        scores, is_comparable, aucs = zip(*by_fold, strict=True)
    return np.hstack(scores), np.hstack(is_comparable), np.mean(aucs, axis=0)
