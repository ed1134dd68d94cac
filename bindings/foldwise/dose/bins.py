"""Averages over the bins of many histograms at once, for metrics and models alike."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Bins(NamedTuple):
    """Histograms laid end to end. Every method returns one number for each."""

    doses: Floats
    volumes: Floats  # Positive, and summing to 1 within a histogram.
    starts: NDArray[np.intp]

    def mean(self, values: Floats) -> Floats:
        """Weigh one value per bin by volume."""
        return np.add.reduceat(self.volumes * values, self.starts)

    def log_mean_exp(self, exponents: Floats) -> Floats:
        """Return log(mean(exp(exponents))) without overflow; exponents may be infinite."""
        peaks = np.maximum.reduceat(exponents, self.starts)
        peaks[np.isinf(peaks)] = 0
        shifted = exponents - np.repeat(peaks, np.diff(self.starts, append=exponents.size))
        with np.errstate(divide="ignore", over="ignore"):
            return peaks + np.log(self.mean(np.exp(shifted)))

    def log_doses(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.doses)

    def geud(self, a: float) -> Floats:
        """Return the generalised equivalent uniform dose, a power mean with exponent a."""
        logs = self.log_doses()
        return np.exp(self.log_mean_exp(a * logs) / a if a else self.mean(logs))

    def cell_kill_eud(self, sf2: float, relative_size: Floats | float = 1.0) -> Floats:
        """Return the uniform dose that spares as many cells, when 2 Gy spares the share sf2."""
        slope = np.log(sf2) / 2
        return (self.log_mean_exp(slope * self.doses) + np.log(relative_size)) / slope
