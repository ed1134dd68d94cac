"""`cv_results_`, built from whole arrays."""

import warnings
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from scipy.stats import rankdata

from foldwise.model_selection.known.entry import Params
from foldwise.model_selection.sheet import Sheet
from foldwise_engine.jit import Floats

_NUMBERS = int, float, np.number, np.bool_


def _parameter_columns(candidates: list[Params]) -> Iterator[tuple[str, Any]]:
    """Each parameter's values, masked for the candidates that lack it."""
    for name in dict.fromkeys(chain.from_iterable(candidates)):
        has_it = np.array([name in params for params in candidates])
        values = [params[name] for params in candidates if name in params]
        is_numeric = all(issubclass(kind, _NUMBERS) for kind in set(map(type, values)))
        given = np.array(values) if is_numeric else np.fromiter(values, object, len(values))
        column = np.empty(len(candidates), given.dtype)
        column[has_it] = given
        yield f"param_{name}", np.ma.MaskedArray(column, ~has_it)


def format_results(sheet: Sheet, candidates: list[Params]) -> dict[str, Any]:
    """scikit-learn's keys in its order, and then `converged`."""
    results: dict[str, Any] = {}

    def summarise(key: str, values: Floats) -> Floats:
        results[f"mean_{key}"], results[f"std_{key}"] = values.mean(axis=1), values.std(axis=1)
        return results[f"mean_{key}"]

    summarise("fit_time", sheet.fit_time)
    summarise("score_time", sheet.score_time)
    results.update(_parameter_columns(candidates), params=candidates)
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
