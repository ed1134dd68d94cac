"""`cv_results_`, built from whole arrays."""

import warnings
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.model_selection._search import _yield_masked_array_for_each_param

from foldwise.model_selection.known.entry import Params
from foldwise.model_selection.sheet import Sheet
from foldwise_engine.jit import Floats


def format_results(sheet: Sheet, candidates: list[Params]) -> dict[str, Any]:
    """scikit-learn's keys in its order, and then `converged`."""
    results: dict[str, Any] = {}

    def summarise(key: str, values: Floats) -> Floats:
        results[f"mean_{key}"], results[f"std_{key}"] = values.mean(axis=1), values.std(axis=1)
        return results[f"mean_{key}"]

    summarise("fit_time", sheet.fit_time)
    summarise("score_time", sheet.score_time)
    results.update(_yield_masked_array_for_each_param(candidates), params=candidates)
    for name in sheet.metric_names():
        for side, columns in sheet.metrics.items():
            if name not in columns:
                continue
            key = f"{side}_{name}"
            for number, values in enumerate(columns[name].T):
                results[f"split{number}_{key}"] = values
            means = summarise(key, columns[name])
            if not np.isfinite(means).all():
                message = f"One or more of the {side} scores are non-finite: {means}"
                warnings.warn(message, UserWarning, stacklevel=3)
            if side == "test":
                losses = np.where(np.isnan(means), np.inf, -means)
                results[f"rank_{key}"] = rankdata(losses, method="min").astype(np.int32)
    results["converged"] = sheet.converged()
    return results
