"""Dose-volume histograms: reading them, their metrics, and dose-response models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from foldwise.dose.cohort import read_cohort, read_dvhs
from foldwise.dose.features import dvh_features
from foldwise.dose.histogram import DVH

if TYPE_CHECKING:
    from foldwise.dose.models import (
        LKB,
        CellKillTCP,
        CriticalVolumeNTCP,
        LinearQuadraticTCP,
        PoissonTCP,
    )

__all__ = [
    "DVH",
    "LKB",
    "CellKillTCP",
    "CriticalVolumeNTCP",
    "LinearQuadraticTCP",
    "PoissonTCP",
    "dvh_features",
    "read_cohort",
    "read_dvhs",
]


def __getattr__(name: str) -> Any:
    """Load the models on first use: they need scikit-learn, which takes a second to import."""
    if name in __all__:
        return getattr(import_module("foldwise.dose.models"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
