"""A cohort's cumulative curves, one panel for each structure."""

import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from foldwise.dose.histogram import DVH
from foldwise.errors import InputError

MAX_PANELS = 64
N_POINTS = 400


def plot_cohort(cohort: Mapping[str, Mapping[str, DVH]]) -> Figure:
    """Draw every patient's curve, and the median where there are more than two."""
    panels = defaultdict(list)
    for dvhs in cohort.values():
        for structure, dvh in dvhs.items():
            panels[structure].append(dvh)
    if len(panels) > MAX_PANELS:
        raise InputError(
            f"{len(panels)} structures are too many to plot. Choose at most {MAX_PANELS} with "
            "--structure."
        )
    everyone = [dvh for dvhs in panels.values() for dvh in dvhs]
    doses = np.linspace(0, 1.03 * max(dvh.doses[-1] for dvh in everyone) or 1, N_POINTS)
    names = [f"V{dose:f}" for dose in doses]

    n_columns = math.ceil(math.sqrt(len(panels)))
    n_rows = math.ceil(len(panels) / n_columns)
    figure = Figure(figsize=(1.5 + 3 * n_columns, 1 + 2.3 * n_rows), layout="constrained")
    for place, (structure, curves) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(n_rows, n_columns, place, xlim=(0, doses[-1]), ylim=(0, 103))
        volumes = np.array([dvh.metrics(names) for dvh in curves])
        lines = [np.column_stack([doses, curve]) for curve in volumes]
        opacity = min(1.0, 2 / math.sqrt(len(curves)))
        axes.add_collection(LineCollection(lines, linewidths=1.2, alpha=opacity))
        if len(curves) > 2:
            axes.plot(doses, np.median(volumes, axis=0), "k--", label=f"median of {len(curves)}")
            axes.legend(frameon=False, fontsize="small")
        axes.set_title(structure, parse_math=False)
        axes.grid(alpha=0.3)
    quantity = everyone[0].quantity
    figure.supxlabel(f"{quantity[0].upper()}{quantity[1:]} (Gy)")
    figure.supylabel("Volume (%)")
    return figure
