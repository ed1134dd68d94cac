"""A cohort of the size that El Naqa et al. had, and their protocol in statsmodels."""

import warnings

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import special, stats
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

SVMS = [(sigma, 10.0**power) for sigma in (0.5, 1, 2, 3, 4, 5) for power in range(6)]


def make_tumours(seed=0, n_rows=56):
    """13 clinical variables and 10 correlated dose ones. Failure follows volume and V75."""
    rng = np.random.default_rng(seed)
    dose = rng.normal(size=(n_rows, 1)) + np.cumsum(0.4 * rng.normal(size=(n_rows, 10)), axis=1)
    names = ["V60", "V65", "V70", "V75", "V80", "mean", "min", "max", "COMSI", "COMLAT"]
    frame = pd.DataFrame(special.expit(dose), columns=names)
    frame["volume"] = rng.gamma(3.0, 25.0, n_rows)
    for number in range(12):
        frame[f"clinical{number}"] = rng.normal(50, 10, n_rows)
    odds = -1.2 + 0.04 * frame["volume"] - 5.0 * frame["V75"]
    return frame.assign(failure=1 * (rng.random(n_rows) < special.expit(odds)))


def with_constant(X):
    return np.column_stack([np.ones(len(X)), X])


def forward(X, y, order):
    """The columns in order of entry by Wald's statistic, and each order's fit."""
    chosen, fits = [], []
    with warnings.catch_warnings(action="ignore"):
        for _ in range(order):
            trials = {}
            for column in sorted(set(range(X.shape[1])) - set(chosen)):
                try:
                    fit = sm.Logit(y, with_constant(X[:, [*chosen, column]])).fit(disp=False)
                    trials[column] = np.nan_to_num(fit.tvalues[-1] ** 2), fit
                except np.linalg.LinAlgError:
                    continue
            if not trials:
                break
            chosen.append(max(trials, key=lambda column: trials[column][0]))
            fits.append(trials[chosen[-1]][1])
    return chosen, fits


def score_orders(X, y, train, test, order):
    """The chosen columns, and the test rows' log odds at each order."""
    chosen, fits = forward(X[train], y[train], order)
    designs = (with_constant(X[np.ix_(test, chosen[: k + 1])]) for k in range(len(fits)))
    return chosen, np.array([rows @ fit.params for rows, fit in zip(designs, fits, strict=True)])


def score_svms(X, y, train, test, svms=SVMS, **settings):
    scaled = StandardScaler().fit(X[train]).transform(X)
    models = (SVC(C=cost, gamma=0.5 / sigma**2, **settings) for sigma, cost in svms)
    return np.array(
        [m.fit(scaled[train], y[train]).decision_function(scaled[test]) for m in models]
    )


def leave_one_out(n_rows):
    return [(np.delete(np.arange(n_rows), row), [row]) for row in range(n_rows)]


def spearman(scores, y):
    return np.array([stats.spearmanr(each, y).statistic for each in scores])
