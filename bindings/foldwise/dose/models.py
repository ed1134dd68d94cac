"""Tumour control and normal tissue complication models.

Below, v is a bin's share of the volume, d its dose, and Phi the standard normal distribution
function. A model's arguments are its parameters, and the starting values of a fit. Those
named in `fixed` stay as given; ``fixed="all"`` cross-validates a published model as it is.
"""

import math
from collections.abc import Collection
from typing import ClassVar

import numpy as np
from scipy import special

from foldwise.dose.bins import Bins, Floats
from foldwise.dose.classifier import DoseResponse
from foldwise.dose.histogram import require_positive
from foldwise.errors import InputError

LN2 = math.log(2)
DOSES = (0.1, 1000.0)
SLOPES = (0.01, 100.0)
MAX_EXPONENT = 500  # Keeps log odds, and their sum over a cohort, finite.


class PoissonTCP(DoseResponse):
    """Poisson tumour control: 0.5 ** sum(v exp(2 gamma50 (1 - d / d50) / ln 2)).

    Parameters
    ----------
    d50 : float
        The uniform dose, in Gy, that controls half the tumours.
    gamma50 : float
        The normalised slope at `d50`.
    fixed : collection of str, or "all"
        The parameters that `fit` leaves alone.
    """

    _ranges: ClassVar = {"d50": DOSES, "gamma50": SLOPES}

    def __init__(
        self, *, d50: float = 74.5, gamma50: float = 3.4, fixed: Collection[str] = ()
    ) -> None:
        self.d50, self.gamma50, self.fixed = d50, gamma50, fixed

    def _log_odds(self, bins: Bins, sizes: Floats, parameters: dict[str, float]) -> Floats:
        exponents = 2 * parameters["gamma50"] * (1 - bins.doses / parameters["d50"]) / LN2
        return _no_survivor(math.log(LN2) + bins.log_mean_exp(exponents))


class LinearQuadraticTCP(DoseResponse):
    """Linear-quadratic tumour control: exp(-n0 regrowth sum(v exp(-alpha d))), with d as BED.

    Give it ``dvh.bed(n_fractions, alpha_beta)``, so each patient can have their own schedule.

    Parameters
    ----------
    alpha : float
        Radiosensitivity, per Gy.
    n0 : float
        The number of clonogens before treatment.
    treatment_days, lag_days, doubling_days : float
        After the lag, clonogens double at this interval until treatment ends. Never fitted.
    fixed : collection of str, or "all"
        The parameters that `fit` leaves alone.
    """

    _ranges: ClassVar = {"alpha": (1e-4, 10.0), "n0": (0.01, 1e20)}

    def __init__(
        self,
        *,
        alpha: float = 0.3,
        n0: float = 1e9,
        treatment_days: float = 0.0,
        lag_days: float = 0.0,
        doubling_days: float = 5.0,
        fixed: Collection[str] = (),
    ) -> None:
        self.alpha, self.n0, self.fixed = alpha, n0, fixed
        self.treatment_days, self.lag_days = treatment_days, lag_days
        self.doubling_days = doubling_days

    def _check(self, quantity: str, sizes: Floats) -> None:
        super()._check(quantity, sizes)
        require_positive("doubling_days", self.doubling_days)
        if not (self.treatment_days >= 0 and self.lag_days >= 0):
            raise InputError("treatment_days and lag_days must be zero or more.")
        if quantity != "BED":
            raise InputError(
                f"LinearQuadraticTCP needs BED, not {quantity}. "
                "Give it dvh.bed(n_fractions, alpha_beta)."
            )

    def _log_odds(self, bins: Bins, sizes: Floats, parameters: dict[str, float]) -> Floats:
        doublings = max(0.0, self.treatment_days - self.lag_days) / self.doubling_days
        log_surviving = bins.log_mean_exp(-parameters["alpha"] * bins.doses)
        return _no_survivor(math.log(parameters["n0"]) + LN2 * doublings + log_surviving)


class CellKillTCP(DoseResponse):
    """Tumour control that is logistic in the cell-kill EUD: log odds 4 gamma50 (cEUD / d50 - 1).

    The dose itself, 2 ln(sum(v sf2 ** (d / 2))) / ln(sf2), is ``dvh.metric("cEUD(0.56)")``.

    Parameters
    ----------
    d50 : float
        The cell-kill EUD, in Gy, that controls half the tumours.
    gamma50 : float
        The normalised slope at `d50`.
    sf2 : float
        The share of clonogens that survives 2 Gy.
    reference_cc : float, optional
        If given, the sum is multiplied by the tumour's volume over this one.
    fixed : collection of str, or "all"
        The parameters that `fit` leaves alone.
    """

    _ranges: ClassVar = {"d50": DOSES, "gamma50": SLOPES, "sf2": (0.01, 0.99)}

    def __init__(
        self,
        *,
        d50: float = 74.5,
        gamma50: float = 3.4,
        sf2: float = 0.56,
        reference_cc: float | None = None,
        fixed: Collection[str] = ("sf2",),
    ) -> None:
        self.d50, self.gamma50, self.sf2 = d50, gamma50, sf2
        self.reference_cc, self.fixed = reference_cc, fixed

    def _check(self, quantity: str, sizes: Floats) -> None:
        super()._check(quantity, sizes)
        _require_below_one("sf2", self.sf2)
        if self.reference_cc is not None:
            require_positive("reference_cc", self.reference_cc)
            if np.isnan(sizes).any():
                raise InputError("reference_cc needs every tumour's volume in cc.")

    def _log_odds(self, bins: Bins, sizes: Floats, parameters: dict[str, float]) -> Floats:
        relative_size = 1.0 if self.reference_cc is None else sizes / self.reference_cc
        dose = bins.cell_kill_eud(parameters["sf2"], relative_size)
        return 4 * parameters["gamma50"] * (dose / parameters["d50"] - 1)


class LKB(DoseResponse):
    """Lyman-Kutcher-Burman complication probability: Phi((gEUD(a) - d50) / (m d50)).

    Parameters
    ----------
    d50 : float
        The uniform dose, in Gy, that harms half the patients.
    m : float
        The spread of their tolerance, as a share of `d50`.
    a : float
        The gEUD's exponent, which is the reciprocal of Lyman's n.
    fixed : collection of str, or "all"
        The parameters that `fit` leaves alone.
    """

    _ranges: ClassVar = {"d50": DOSES, "m": SLOPES, "a": (0.01, 100.0)}

    def __init__(
        self, *, d50: float = 30.0, m: float = 0.4, a: float = 1.0, fixed: Collection[str] = ()
    ) -> None:
        self.d50, self.m, self.a, self.fixed = d50, m, a, fixed

    def _log_odds(self, bins: Bins, sizes: Floats, parameters: dict[str, float]) -> Floats:
        return _probit((bins.geud(parameters["a"]) / parameters["d50"] - 1) / parameters["m"])


class CriticalVolumeNTCP(DoseResponse):
    """Population critical-volume complication probability.

    The damaged share of the organ is mu = sum(v Phi(sqrt(2 pi) gamma50 ln(d / d50))), and the
    probability is Phi((ln(-ln mu_cr) - ln(-ln mu)) / sigma).

    Parameters
    ----------
    d50 : float
        The dose, in Gy, that damages half the functional subunits.
    gamma50 : float
        The normalised slope of their response at `d50`.
    mu_cr : float
        The damaged share that harms half the patients.
    sigma : float
        The spread among patients.
    fixed : collection of str, or "all"
        The parameters that `fit` leaves alone.
    """

    _ranges: ClassVar = {"d50": DOSES, "gamma50": SLOPES, "mu_cr": (0.001, 0.999), "sigma": SLOPES}

    def __init__(
        self,
        *,
        d50: float = 25.0,
        gamma50: float = 0.74,
        mu_cr: float = 0.23,
        sigma: float = 0.25,
        fixed: Collection[str] = (),
    ) -> None:
        self.d50, self.gamma50, self.mu_cr, self.sigma = d50, gamma50, mu_cr, sigma
        self.fixed = fixed

    def _check(self, quantity: str, sizes: Floats) -> None:
        super()._check(quantity, sizes)
        _require_below_one("mu_cr", self.mu_cr)

    def _log_odds(self, bins: Bins, sizes: Floats, parameters: dict[str, float]) -> Floats:
        slope = math.sqrt(2 * math.pi) * parameters["gamma50"]
        damaged = bins.mean(special.ndtr(slope * (bins.log_doses() - math.log(parameters["d50"]))))
        damaged = damaged.clip(np.finfo(np.float64).tiny, np.nextafter(1, 0))
        return _probit(np.log(np.log(parameters["mu_cr"]) / np.log(damaged)) / parameters["sigma"])


def _require_below_one(name: str, value: float) -> None:
    if value >= 1:
        raise InputError(f"{name} is a fraction, and must be below 1, not {value!r}.")


def _probit(z: Floats) -> Floats:
    """Return the log odds of Phi(z)."""
    return special.log_ndtr(z) - special.log_ndtr(-z)


def _no_survivor(log_expected: Floats) -> Floats:
    """Return the log odds that a Poisson count is zero, given the logarithm of its mean."""
    expected = np.exp(log_expected.clip(-MAX_EXPONENT, MAX_EXPONENT))
    return -expected - np.log(-np.expm1(-expected))
