"""Columns that give the outcome away.

Among 600,000 genes and 27 patients, some gene separates the classes by luck. So a pattern counts
only if luck would show it in any column less than once in a million tables.
"""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from foldwise.tables.names import find_columns, fold_all
from foldwise.tables.profile import Profile
from foldwise.tables.spelling import fold

LOG_CHANCE = math.log(1e-6)
LOG_CHANCE_OF_COPY = math.log(1e-2)  # Real features seldom have one value for each class.
MIN_SHARE = 0.25  # Of the events, that a stricter endpoint marks.
MIN_Z = 2.5
AFTERMATH = re.compile(
    r"surv(?!ivin|ey)|follow.?up|(time|days|months|years).?to|censor|death"
    r"|(\b|_)(os|pfs|dfs|rfs|fu|event|dead)(\b|_)|^time$"
)


def find_leaks(
    values: NDArray[np.float64],
    labels: NDArray[np.int64],
    profile: Profile,
    names: Sequence[str],
    outcome: str,
) -> Iterator[tuple[NDArray[np.intp], str]]:
    """Yield columns with the reason to suspect them, the strongest reason first."""
    low, high, n = profile.low, profile.high, profile.n
    sizes = np.bincount(labels)
    log_factorial = np.r_[0, np.cumsum(np.log(np.arange(1, len(labels) + 1)))]

    def log_orders(counts: NDArray) -> NDArray:
        """The logarithm of the number of ways to deal rows to classes of these sizes."""
        counts = counts.astype(np.intp)
        ways = log_factorial[counts.sum(axis=0)] - log_factorial[counts].sum(axis=0)
        return ways - log_factorial[len(counts)]

    needed = math.log(len(names)) - LOG_CHANCE
    # Ranges are apart if, sorted, each ends before the next begins.
    apart = np.flatnonzero(high.min(axis=0) < low.max(axis=0))
    is_apart = (np.sort(high[:, apart], axis=0)[:-1] < np.sort(low[:, apart], axis=0)[1:]).all(0)
    apart = apart[is_apart & n[:, apart].all(axis=0)]
    is_copy = (low[:, apart] == high[:, apart]).all(axis=0)
    n_whole = max(1, int(np.count_nonzero(high[0] == np.floor(high[0]))))
    limit = np.where(is_copy, math.log(n_whole) - LOG_CHANCE_OF_COPY, needed)
    yield apart[log_orders(n[:, apart]) > limit], "its values alone separate the classes"

    if len(sizes) != 2:
        return
    if log_orders(sizes) > needed:
        is_one_sided = (n == 0).any(axis=0) & (n >= sizes[:, None] / 2).any(axis=0)
        yield np.flatnonzero(is_one_sided), "it is filled in for only one class"

    flags = np.flatnonzero((low[0] == 0) & (high[0] == 0) & (high[1] == 1))
    flags = flags[np.nansum(values[:, flags] ** 2, axis=0) == profile.total[1, flags]]
    marked = profile.total[1, flags]
    is_rare = marked * math.log(len(labels) / sizes[1]) > needed
    yield flags[is_rare & (marked >= MIN_SHARE * sizes[1])], "it is 1 only in rows with the event"

    related = np.flatnonzero(np.abs(_z_scores(profile)) > MIN_Z)
    folded = fold_all([names[column] for column in related.tolist()]).split("\0")[1:-1]
    late = related[[bool(AFTERMATH.search(name)) for name in folded]]
    yield late, "it goes with the outcome, and is named like follow-up data"

    events = [name for name in (fold(outcome), *folded) if "event" in name]
    times = [c for name in events for c in find_columns(names, name.replace("event", "time"))]
    yield np.array(times, np.intp), "it is named as the time of an event"


def _z_scores(profile: Profile) -> NDArray[np.float64]:
    n, total = profile.n, profile.total
    with np.errstate(all="ignore"):
        variance = profile.squares / n.sum(axis=0) - (total.sum(axis=0) / n.sum(axis=0)) ** 2
        return (total[1] / n[1] - total[0] / n[0]) / np.sqrt(variance * (1 / n[0] + 1 / n[1]))
