"""The protocol of El Naqa et al. (2010): a small logistic formula, and an SVM on its variables."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from foldwise.studies.analysis import Results
from foldwise.studies.call import call_study
from foldwise.studies.stepwise.options import Options
from foldwise.studies.stepwise.study import StepwiseStudy
from foldwise.tables import Table

if TYPE_CHECKING:
    from foldwise.dose import DVH


def stepwise_study(
    table: Table,
    *,
    order: int | str | None = None,
    max_order: int | None = None,
    entry: str = "wald",
    firth: bool = False,
    bootstraps: int | None = None,
    as_published: bool = False,
    dvhs: "Mapping[str, DVH] | Sequence[DVH] | None" = None,
    endpoint: str | None = None,
    compare: Sequence[tuple[str, str]] = (),
    **settings: Any,
) -> Results:
    """Build a logistic formula by forward selection, and compare it with an SVM and dose models.

    Parameters
    ----------
    table : Table
        From `read_table`, with two classes.
    order : int, "aic" or "bic", optional
        How many variables the formula has, or the criterion that decides it in each training set.
        By default, the order with the best held-out metric.
    max_order : int, optional
        The highest order to try. By default 10, or fewer where variables or events are few.
    entry : {"wald", "lr"}
        Variables enter by Wald's statistic or by likelihood ratio. One that separates the classes
        is always ranked by likelihood ratio.
    firth : bool
        Fit the formula with Firth's penalty, which keeps it finite under separation.
    bootstraps : int, optional
        Samples for model frequency; the .632 criterion takes twice as many. By default 5 for each
        row, or fewer on a large table.
    as_published : bool
        Also run the paper's own protocol, whose figures are optimistic.
    dvhs : sequence or mapping of DVH, optional
        One structure's DVH for each row, in order or under the table's ids. Adds the dose models.
    endpoint : {"failure", "control", "complication"}, optional
        What the event is. The dose models need it.
    compare : sequence of (str, str)
        Paired differences between orders, such as ``("top=2", "top=1")``.
    **settings
        `metric`, `resampling`, `folds`, `repeats`, `nested`, `permutations`, `seed`, `n_jobs`,
        `memory`, `checkpoint`, `client` and `backend`, as for `assess`. Here the metric defaults
        to "spearman", and the resampling to leave-one-out unless the table is large.

    Returns
    -------
    Results
        ``summary["estimate"]`` is the honest estimate for the formula, ``summary["stepwise"]``
        has the other findings, and `tables` has them as data frames.
    """
    options = Options(order, max_order, entry, firth, bootstraps, as_published, endpoint)
    make_study = partial(
        StepwiseStudy,
        options=options,
        resampling=settings.get("resampling"),
        dvhs=dvhs,
        comparisons=compare,
    )
    return call_study(make_study, table, settings)
