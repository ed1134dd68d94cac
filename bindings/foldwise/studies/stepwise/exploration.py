"""A first look at the table, on all rows. Nothing here feeds the validated models."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from foldwise.tables import Table
from foldwise_engine.jit import Floats

_MOST_VARIABLES = 30


def rank_correlations(values: Floats) -> Floats:
    """Spearman's rs of each pair of columns, on the rows that have both; NaN for a constant."""
    return pd.DataFrame(values).corr(method="spearman").to_numpy()


def spearman_matrix(table: Table, chosen: Sequence[int]) -> pd.DataFrame:
    """Of the outcome and the variables; of many, the chosen and those nearest the outcome."""
    columns = np.arange(len(table.names))
    if len(columns) > _MOST_VARIABLES:
        with np.errstate(invalid="ignore", divide="ignore"):
            with_outcome = pd.DataFrame(table.values).rank().corrwith(pd.Series(table.labels))
        strength = np.nan_to_num(np.abs(with_outcome.to_numpy()))
        strength[list(chosen)] = np.inf
        columns = np.sort(np.argsort(-strength, kind="stable")[:_MOST_VARIABLES])
    names = [table.outcome, *(table.names[column] for column in columns)]
    matrix = rank_correlations(np.column_stack([table.labels, table.values[:, columns]]))
    frame = pd.DataFrame(matrix, columns=names)
    frame.insert(0, "variable", names, allow_duplicates=True)
    return frame
