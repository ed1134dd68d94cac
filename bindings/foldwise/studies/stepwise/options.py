"""The study's own settings, with defaults that keep a large table quick."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.errors import InputError
from foldwise.studies.assessment import Protocol
from foldwise.tables import Table
from foldwise.tables.wording import count, listing
from foldwise_engine.procedures.model_order import INFORMATION
from foldwise_engine.selection.stepwise import Criterion

SAMPLES_PER_ROW = 5
MOST_LEFT_OUT = 200  # Rows or groups. Each costs a selection and 36 SVMs.

_HIGHEST_ORDER = 10
_LEAST_SAMPLES, _MOST_SAMPLES = 20, 500
_CRITERIA: dict[str, Criterion] = {"wald": "wald", "lr": "likelihood_ratio"}
# Work is counted and not timed, so that defaults are the same on every machine.
_FIT_OVERHEAD = 100  # What starting a fit costs, in rows.
_BUDGET = 1.5e8  # Rows times fits, for the bootstrap. Leave-one-out may take twice as much.


@dataclass(frozen=True)
class Options:
    """`stepwise_study` describes the fields."""

    order: Any = None
    max_order: Any = None
    entry: str = "wald"
    firth: bool = False
    bootstraps: Any = None
    as_published: bool = False
    endpoint: str | None = None

    @property
    def criterion(self) -> Criterion:
        return _CRITERIA[self.entry]

    def settled(self, table: Table) -> "Options":
        """Checked, and with the defaults filled in."""
        if len(table.classes) != 2:
            raise InputError(
                f"The stepwise study needs two classes, but {table.outcome} has "
                f"{listing(table.classes)}. Name the event with --event."
            )
        n_varying = int((np.fmin.reduce(table.values) < np.fmax.reduce(table.values)).sum())
        if n_varying == 0:
            raise InputError("Every feature is constant, so none can be selected.")
        if self.entry not in _CRITERIA:
            raise InputError(f"entry must be 'wald' or 'lr', not {self.entry!r}.")
        fixed = None if self.order in INFORMATION else self.order
        for name, value in ("order", fixed), ("max_order", self.max_order):
            _require_count(name, value)
            if value and value > n_varying:
                found = count(n_varying, "varying column")
                raise InputError(f"{name} is {value}, but the table has {found}.")
        _require_count("bootstraps", self.bootstraps)
        if fixed and self.max_order and fixed > self.max_order:
            raise InputError(f"order is {fixed}, which is above max_order, {self.max_order}.")

        # With under two events for each variable, nearly every fit separates the classes.
        usual = min(_HIGHEST_ORDER, n_varying, np.bincount(table.labels).min() // 2)
        settled = replace(self, max_order=int(self.max_order or max(usual, fixed or 1)))
        affordable = np.clip(settled.count_affordable(table) // 2, _LEAST_SAMPLES, _MOST_SAMPLES)
        samples = self.bootstraps or min(SAMPLES_PER_ROW * count_units(table), affordable)
        return replace(settled, order=int(fixed) if fixed else self.order, bootstraps=int(samples))

    def count_affordable(self, table: Table) -> int:
        """How many forward selections the budget pays for."""
        n_rows, n_columns = table.values.shape
        return int(_BUDGET / ((n_rows + _FIT_OVERHEAD) * n_columns * self.max_order))


def _require_count(name: str, value: Any) -> None:
    if value is not None and not (isinstance(value, int | np.integer) and value >= 1):
        others = ", 'aic' or 'bic'" * (name == "order")
        raise InputError(f"{name} must be a whole number of at least 1{others}, not {value!r}.")


def count_units(table: Table) -> int:
    return len(table.labels) if table.groups is None else int(table.groups.max()) + 1


def choose_resampling(table: Table, options: Options, protocol: Protocol) -> tuple[str, str | None]:
    """The default way to hold rows out, and a note if it is not the paper's."""
    if protocol.repeats not in (None, 1):
        return "folds", None
    if count_units(table) <= min(MOST_LEFT_OUT, 2 * options.count_affordable(table)):
        return "leave-one-out", None
    n_rows, n_columns = table.values.shape
    return "folds", (
        f"Leave-one-out would be slow on {n_rows:,} rows by {n_columns:,} columns, so folds are "
        "used. --resampling leave-one-out insists on it."
    )
