"""Metrics by the names that physicists type, computed a whole series at a time.

Each bin is a point mass at its dose. Nothing is interpolated, so a dose read off the curve
is exact to half a bin.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldwise.dose.bins import Bins, Floats
from foldwise.errors import InputError

VOLUME_TOLERANCE = 1e-12  # Of the whole structure.
DOSE_TOLERANCE = 1e-9  # In Gy, so that 20 Gy is still 20 Gy after a change of units.

NUMBER = r"(?:\d+\.?\d*|\.\d+)"
VOLUME_AT_DOSE = re.compile(rf"v({NUMBER})(c?gy)?_?(cc|\(cc\)|\[cc\])?")
DOSE_IN_VOLUME = re.compile(rf"(d|moh|moc)({NUMBER})(%|cc)?")
UNIFORM_DOSE = re.compile(rf"(geud|ceud)\(([-+]?{NUMBER})\)")
SYNONYMS = {"mean": "moc100", "median": "d50", "max": "d0"}


class Metric(NamedTuple):
    kind: str
    argument: float = 0.0  # A dose in Gy, a volume, or a model's parameter.
    in_cc: bool = False


def parse_metric(name: str) -> Metric:
    """Read a metric's name, ignoring letter case and spaces."""
    text = re.sub(r"^d(?=m)", "", "".join(name.lower().split()))
    text = SYNONYMS.get(text, text)
    if text in ("min", "volume"):
        return Metric("min") if text == "min" else Metric("v", 0.0, in_cc=True)
    if match := VOLUME_AT_DOSE.fullmatch(text):
        return Metric("v", float(match[1]) / (100 if match[2] == "cgy" else 1), bool(match[3]))
    if match := DOSE_IN_VOLUME.fullmatch(text):
        kind, volume, in_cc = match[1], float(match[2]), match[3] == "cc"
        if (volume > 100 and not in_cc) or (volume == 0 and kind != "d"):
            raise InputError(f"The metric '{name}' needs a volume above 0 and at most 100%.")
        return Metric(kind, volume if in_cc else volume / 100, in_cc)
    if match := UNIFORM_DOSE.fullmatch(text):
        if match[1] == "ceud" and not 0 < float(match[2]) < 1:
            raise InputError(f"The metric '{name}' needs a surviving fraction between 0 and 1.")
        return Metric(match[1], float(match[2]))
    raise InputError(
        f"'{name}' is not a metric. Doses are in Gy, and names look like mean, min, max, median, "
        "volume, V20, V20Gy, V20cc, D95, D2cc, MOH10, MOC10, gEUD(-10) and cEUD(0.56)."
    )


def compute_metrics(bins: Bins, volume_cc: float | None, names: tuple[str, ...]) -> Floats:
    """Return the named metrics of one histogram."""
    values = np.empty(len(names))
    for kind, in_cc, places, arguments in _series(names):
        compute = KINDS[kind]
        if not in_cc:
            values[places] = compute(bins, arguments)
        elif volume_cc is None:
            raise InputError(f"'{names[places[0]]}' needs the volume in cc, which is not known.")
        elif kind == "v":
            values[places] = compute(bins, arguments) / 100 * volume_cc
        else:
            shares = arguments / volume_cc
            values[places] = np.where(shares > 1 + VOLUME_TOLERANCE, np.nan, compute(bins, shares))
    return values


@lru_cache
def _series(names: tuple[str, ...]) -> list[tuple[str, bool, NDArray[np.intp], Floats]]:
    """Group metrics that differ only in their argument. A cohort pays for this once."""
    metrics = [parse_metric(name) for name in names]
    groups = defaultdict(list)
    for place, metric in enumerate(metrics):
        groups[metric.kind, metric.in_cc].append(place)
    return [
        (kind, in_cc, np.array(places), np.array([metrics[place].argument for place in places]))
        for (kind, in_cc), places in groups.items()
    ]


def _running_sum(values: Floats) -> Floats:
    return np.concatenate(([0.0], values)).cumsum()


def _volume_at_dose(bins: Bins, doses: Floats) -> Floats:
    hottest = _running_sum(bins.volumes[::-1])
    return hottest[::-1][bins.doses.searchsorted(doses - DOSE_TOLERANCE)] / hottest[-1] * 100


def _dose_at_volume(bins: Bins, shares: Floats) -> Floats:
    n_hotter = bins.volumes[::-1].cumsum().searchsorted(shares - VOLUME_TOLERANCE)
    return bins.doses[np.maximum(bins.doses.size - 1 - n_hotter, 0)]


def _mean_of_first(doses: Floats, volumes: Floats, shares: Floats) -> Floats:
    """Interpolating the integral dose takes just the needed part of the boundary bin."""
    return np.interp(shares, _running_sum(volumes), _running_sum(volumes * doses)) / shares


KINDS: dict[str, Callable[[Bins, Floats], Floats]] = {
    "v": _volume_at_dose,
    "d": _dose_at_volume,
    "moh": lambda bins, shares: _mean_of_first(bins.doses[::-1], bins.volumes[::-1], shares),
    "moc": lambda bins, shares: _mean_of_first(bins.doses, bins.volumes, shares),
    "min": lambda bins, _: bins.doses[:1],
    "geud": lambda bins, exponents: np.concatenate([bins.geud(a) for a in exponents]),
    "ceud": lambda bins, fractions: np.concatenate([bins.cell_kill_eud(f) for f in fractions]),
}
