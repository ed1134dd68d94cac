"""The logistic formula in the table's own units, with its Wald tests and its influential rows."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from foldwise.tables import Table
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats
from foldwise_engine.learners.logistic.batch import Logistic
from foldwise_engine.learners.logistic.inference import wald_tests
from foldwise_engine.learners.logistic.model import fit_path
from foldwise_engine.workers import Threads

HIGH_DISTANCE = 4  # Over the number of rows: the usual rule, since the paper gives none.


def unpenalised(firth: bool) -> Logistic:
    return Logistic(C=math.inf, firth=firth, max_iter=300)


class Formula(NamedTuple):
    terms: pd.DataFrame  # The intercept first. The tests are NaN unless `is_finite`.
    is_finite: bool  # False where the variables separate the classes.
    influential: pd.DataFrame  # Rows with a high Cook's distance, highest first.

    @property
    def variables(self) -> list[str]:
        return self.terms["term"].tolist()[1:]

    @property
    def text(self) -> str:
        intercept, *slopes = self.terms["coefficient"]
        parts = (
            f" {'-' if slope < 0 else '+'} {abs(slope):.4g} * {name}"
            for slope, name in zip(slopes, self.variables, strict=True)
        )
        return f"log odds = {intercept:.4g}{''.join(parts)}"


def fit_formula(table: Table, selected: Fold, firth: bool, executor: Threads) -> Formula:
    """Fit all rows on a fold's features, with its gaps filled and its scaling undone."""
    shift, scale = np.zeros_like(selected.shift), np.ones_like(selected.scale)
    raw = replace(selected, shift=shift, scale=scale)
    fitted = executor.call(
        lambda worker: fit_path(raw, [unpenalised(firth)], worker, with_covariance=True)
    )
    coefs = np.r_[fitted.intercepts[0], fitted.coefs[0, 0]]
    is_finite = fitted.covariance is not None
    unknown = np.full((len(coefs), len(coefs)), np.nan)
    covariance = unknown if fitted.covariance is None else fitted.covariance
    tests = wald_tests(coefs, covariance, 0.95)
    terms = pd.DataFrame(
        {
            "term": ["(intercept)", *(table.names[column] for column in raw.columns)],
            "coefficient": coefs,
            "standard_error": tests.standard_errors,
            "z": tests.z,
            "p": tests.p,
            "low": tests.low,
            "high": tests.high,
        }
    )
    design = np.column_stack([np.ones(len(raw.train)), raw.take(raw.train)])
    return Formula(terms, is_finite, _list_influential(table, design, coefs, covariance))


def _list_influential(
    table: Table, design: Floats, coefs: Floats, covariance: Floats
) -> pd.DataFrame:
    """Cook's distance is r^2 h / (q (1 - h)^2): Pearson residual, leverage and q coefficients."""
    chances = special.expit(design @ coefs)
    variances = np.einsum("ri,ij,rj->r", design, covariance, design)  # Of the rows' log odds.
    leverages = chances * (1 - chances) * variances
    # In r^2 h the binomial variance cancels, so a probability of 0 or 1 does no harm.
    with np.errstate(divide="ignore"):
        distances = (table.labels - chances) ** 2 * variances / (len(coefs) * (1 - leverages) ** 2)
    rows = pd.DataFrame(
        {
            "row": np.arange(1, len(design) + 1),
            **({} if table.ids is None else {"id": table.ids}),
            "outcome": np.array(table.classes)[table.labels],
            "probability": chances,
            "cooks_distance": distances,
        }
    )
    high = rows[distances > HIGH_DISTANCE / len(design)]
    return high.sort_values("cooks_distance", ascending=False, kind="stable", ignore_index=True)
