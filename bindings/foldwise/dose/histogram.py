"""One structure's dose-volume histogram, checked once and held in one form."""

import copy
import math
from collections.abc import Collection, Iterable
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from foldwise.dose.bins import Bins, Floats
from foldwise.dose.metrics import VOLUME_TOLERANCE, compute_metrics
from foldwise.errors import InputError
from foldwise.tables.wording import listing

FORMS = ("cumulative", "differential")
DOSE_UNITS = ("Gy", "cGy", "%")
VOLUME_UNITS = ("cc", "%", "relative")
ROUND_OFF = 1e-9  # Of the largest volume. Planning systems end their curves on values like -3e-13.
PERCENT_TOLERANCE = 1.0  # Rounded percentages need not add up to exactly 100.
ONE_HISTOGRAM = np.zeros(1, dtype=np.intp)


class DVH:
    """A dose-volume histogram.

    Parameters
    ----------
    doses, volumes : array-like of shape (n_bins,)
        The curve. Cumulative doses must ascend. Differential ones may come in any order, so
        voxel doses will do.
    form : {"cumulative", "differential"}
        Whether a volume is all that receives its dose or more, or only that of its own bin.
        A cumulative curve is differenced: each drop lies midway between its two doses, and
        what remains at the end lies at the last dose.
    dose_unit : {"Gy", "cGy", "%"}
    volume_unit : {"cc", "%", "relative"}
        Relative volumes may be on any scale.
    prescription : float, optional
        The dose in Gy that 100% stands for. Needed only for doses in %.
    volume_cc : float, optional
        The structure's volume, when `volumes` are not in cc.

    Attributes
    ----------
    doses : ndarray
        The ascending doses, in Gy, of the bins that hold any volume.
    volumes : ndarray
        Each bin's share of the structure. They sum to 1.
    volume_cc : float or None
    quantity : {"physical dose", "BED", "EQD2"}

    Examples
    --------
    >>> lung = DVH([5, 25], [60, 40], form="differential", dose_unit="Gy", volume_unit="cc")
    >>> lung.metric("V20")
    40.0
    """

    def __init__(
        self,
        doses: ArrayLike,
        volumes: ArrayLike,
        *,
        form: str,
        dose_unit: str,
        volume_unit: str,
        prescription: float | None = None,
        volume_cc: float | None = None,
    ) -> None:
        require_choice("form", form, FORMS)
        require_choice("dose_unit", dose_unit, DOSE_UNITS)
        require_choice("volume_unit", volume_unit, VOLUME_UNITS)
        if volume_cc is not None:
            require_positive("volume_cc", volume_cc)
        doses, volumes = _checked_curve(doses, volumes)
        doses = _in_gray(doses, dose_unit, prescription)
        _require_volume(doses, volumes)
        if form == "cumulative":
            doses, volumes = _differenced(doses, volumes)
        total = float(volumes.sum())
        if volume_unit == "%" and abs(total - 100) > PERCENT_TOLERANCE:
            raise InputError(
                f"The {form} curve covers {total:.4g}% of the volume, not 100%. Check its form "
                "and volume unit, and that no part of it is missing."
            )

        kept = np.flatnonzero(volumes > VOLUME_TOLERANCE * total)
        kept = kept[doses[kept].argsort(kind="stable")]
        self.doses: Floats = doses[kept]
        self.volumes: Floats = volumes[kept] / volumes[kept].sum()
        self.volume_cc = total if volume_unit == "cc" else volume_cc
        self.quantity = "physical dose"

    def __repr__(self) -> str:
        size = "" if self.volume_cc is None else f" of {self.volume_cc:g} cc"
        return f"<DVH{size}: mean {self.quantity} {self.metric('mean'):.4g} Gy>"

    def metric(self, name: str) -> float:
        """Return one metric.

        Parameters
        ----------
        name : str
            Such as ``mean``, ``min``, ``max``, ``median``, ``volume``, ``V20``, ``V20Gy``,
            ``V20cc``, ``D95``, ``D2cc``, ``MOH10``, ``MOC10``, ``gEUD(-10)`` or ``cEUD(0.56)``.

        Returns
        -------
        float
            A dose in Gy, or a volume in % unless the name says cc. NaN if the name asks about
            more cc than the structure has.
        """
        return float(self.metrics([name])[0])

    def metrics(self, names: Iterable[str]) -> Floats:
        """Return an array of metrics, far sooner than `metric` gives them one by one."""
        bins = Bins(self.doses, self.volumes, ONE_HISTOGRAM)
        return compute_metrics(bins, self.volume_cc, tuple(names))

    def bed(self, n_fractions: int, alpha_beta: float) -> "DVH":
        """Convert each bin to biologically effective dose.

        Parameters
        ----------
        n_fractions : int
            The number of equal fractions that delivered the dose.
        alpha_beta : float
            The tissue's alpha/beta ratio, in Gy.

        Returns
        -------
        DVH
        """
        require_positive("n_fractions", n_fractions)
        require_positive("alpha_beta", alpha_beta)
        if self.quantity != "physical dose":
            raise InputError(f"This DVH already holds {self.quantity}. Convert physical dose.")
        return self._with("BED", self.doses * (1 + self.doses / (n_fractions * alpha_beta)))

    def eqd2(self, n_fractions: int, alpha_beta: float) -> "DVH":
        """Convert each bin to the equivalent dose in 2 Gy fractions; parameters as for `bed`."""
        return self._with("EQD2", self.bed(n_fractions, alpha_beta).doses / (1 + 2 / alpha_beta))

    def _with(self, quantity: str, doses: Floats) -> "DVH":
        converted = copy.copy(self)
        converted.quantity, converted.doses = quantity, doses
        return converted


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {listing(list(choices))}, not {value!r}.")


def require_positive(name: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise InputError(f"{name} must be a positive number, not {value!r}.")


def _checked_curve(doses: ArrayLike, volumes: ArrayLike) -> tuple[Floats, Floats]:
    doses, volumes = np.asarray(doses, dtype=np.float64), np.asarray(volumes, dtype=np.float64)
    if doses.ndim != 1 or doses.shape != volumes.shape or not doses.size:
        raise InputError(
            f"A DVH needs one volume for each dose, not shapes {doses.shape} and {volumes.shape}."
        )
    if not (np.isfinite(doses).all() and np.isfinite(volumes).all()):
        raise InputError("A dose or volume is missing or infinite.")
    if doses.min() < 0:
        raise InputError(f"A dose is negative ({doses.min():g}).")
    return doses, volumes


def _in_gray(doses: Floats, unit: str, prescription: float | None) -> Floats:
    if unit != "%":
        return doses / 100 if unit == "cGy" else doses
    if prescription is None:
        raise InputError(
            "Doses are relative, and no prescription is stated. Give the dose in Gy that 100% "
            "stands for (--prescription)."
        )
    require_positive("prescription", prescription)
    return doses * prescription / 100


def _require_volume(doses: Floats, volumes: Floats) -> None:
    if volumes.min() < -ROUND_OFF * volumes.max():
        raise InputError(
            f"A volume is negative ({volumes.min():g} at {doses[volumes.argmin()]:g} Gy)."
        )
    if volumes.max() <= 0:
        raise InputError("Every volume is zero.")


def _differenced(doses: Floats, volumes: Floats) -> tuple[Floats, Floats]:
    if (unordered := np.diff(doses) <= 0).any():
        at = unordered.argmax()
        raise InputError(f"Doses must ascend, but {doses[at + 1]:g} Gy follows {doses[at]:g} Gy.")
    drops = -np.diff(volumes, append=0)
    if (rising := drops[:-1] < -ROUND_OFF * volumes.max()).any():
        at = rising.argmax()
        raise InputError(
            f"The cumulative curve rises from {volumes[at]:g} to {volumes[at + 1]:g} at "
            f"{doses[at + 1]:g} Gy. Correct the value, or check whether the DVH is differential."
        )
    return np.append((doses[:-1] + doses[1:]) / 2, doses[-1]), drops
