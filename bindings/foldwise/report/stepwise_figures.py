"""The figures of the stepwise study, after Figs. 3 to 7 of El Naqa et al."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from foldwise.report import style
from foldwise.report.components import scatter_classes
from foldwise.report.style import HALF_WIDTH, new_figure, room_for, shorten
from foldwise.studies.stepwise.risk_map import COSTS, SIGMAS, RiskMap
from foldwise.studies.stepwise.wording import CRITERIA
from foldwise.tables import Table
from foldwise_engine.jit import Floats
from foldwise_engine.procedures.model_order import INFORMATION

_REGION_COLOURS = ("#b5d5e8", "#e8f2f8", "#fdf0e6", "#f4c7a6")
_SHOWN_SETS = 8
_LONGEST_SET = 64
_ABOVE: dict[str, Any] = {
    "loc": "lower left",
    "bbox_to_anchor": (0, 1),
    "borderaxespad": 0,
    "columnspacing": 1,
}


def name_classes(table: Table) -> list[str]:
    """A bare 0 or 1 would say little in a legend."""
    return [
        f"{table.outcome[:16]} = {name}" if name.isdecimal() else name for name in table.classes
    ]


def correlation_map(matrix: pd.DataFrame) -> Figure:
    names = [shorten(name) for name in matrix.iloc[:, 0]]
    margin, side = room_for(names), min(1.5 + 0.12 * len(names), 4.2)
    figure, axes = new_figure(
        margin + side + 0.9, margin + side + 0.15, left=margin, bottom=margin, right=0.9
    )
    values = matrix.iloc[:, 1:].to_numpy(float)
    image = axes.imshow(values, cmap=style.DIVERGING, vmin=-1, vmax=1, interpolation="none")
    axes.set_xticks(range(len(names)), names, rotation=90)
    axes.set_yticks(range(len(names)), names)
    figure.colorbar(image, axes.inset_axes((1.04, 0, 0.035, 1)), ticks=[-1, 0, 1], label="rs")
    return figure


def explained_variance(explained: Floats) -> Figure:
    shares = 100 * explained[explained > 0]
    numbers = np.arange(1, len(shares) + 1)
    figure, axes = new_figure(HALF_WIDTH, top=0.3)
    axes.bar(numbers, shares, label="Each")
    axes.plot(numbers, shares.cumsum(), "o-", color=style.RED, markersize=3, label="Running total")
    axes.set(xlabel="Component", ylabel="Variance explained (%)", xticks=numbers, ylim=(0, 103))
    axes.legend(ncols=2, **_ABOVE)
    return figure


def order_curves(orders: pd.DataFrame, chosen: int, ylabel: str, is_information: bool) -> Figure:
    figure, axes = new_figure(HALF_WIDTH, 2.8, left=0.68, top=0.3)
    for name in orders:
        if name in CRITERIA and (name in INFORMATION) == is_information:
            label = CRITERIA[name].removesuffix(" bootstrap")
            axes.plot(orders["order"], orders[name], "o-", markersize=3, label=label)
    axes.axvline(chosen, color=style.GREY, linestyle=":", linewidth=1)
    axes.set(xlabel="Model order", ylabel=ylabel, xticks=orders["order"][:: len(orders) // 13 + 1])
    axes.legend(ncols=3, handlelength=1.2, **_ABOVE)
    return figure


def frequency_bars(frequency: pd.DataFrame) -> Figure:
    top = frequency.head(_SHOWN_SETS)
    names = [" + ".join(map(shorten, each.split(" + "))) for each in top["variables"]]
    names = [f"{each[: _LONGEST_SET - 1]}…" if len(each) > _LONGEST_SET else each for each in names]
    figure, axes = new_figure(height=0.9 + 0.24 * len(top), left=room_for(names), top=0.3)
    places = np.arange(len(top))
    axes.barh(places, 100 * top["coalesced_share"].fillna(0), color=style.SKY, label="Coalesced")
    axes.barh(places, 100 * top["share"], color=style.BLUE, label="Exactly this set")
    axes.set_yticks(places, names)
    axes.set(xlabel="Bootstrap samples (%)", ylim=(len(top) - 0.4, -0.6))
    axes.legend(ncols=2, **_ABOVE)
    return figure


def svm_grid(grid: pd.DataFrame, metric: str) -> Figure:
    values = grid[metric].to_numpy().reshape(len(SIGMAS), len(COSTS))
    figure, axes = new_figure(HALF_WIDTH, 3.4, top=0.3)
    middle = (grid[metric].min() + grid[metric].max()) / 2
    axes.imshow(values, cmap=style.SEQUENTIAL, origin="lower", aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        colour = style.INK if value > middle else "white"
        axes.text(column, row, f"{value:.2f}", ha="center", va="center", color=colour, size=7)
    axes.set_xticks(range(len(COSTS)), [f"{np.log10(cost):.0f}" for cost in COSTS])
    axes.set_yticks(range(len(SIGMAS)), [f"{sigma:g}" for sigma in SIGMAS])
    axes.set(xlabel="log10 C", ylabel="sigma", title=f"Held-out {metric}")
    return figure


def risk_regions(risk_map: RiskMap, variables: Sequence[str], table: Table) -> Figure:
    """With one variable, the decision value itself is the second axis."""
    figure, axes = new_figure(HALF_WIDTH, 3.4, left=0.72, top=0.3)
    surface, points, lines = risk_map.surface, risk_map.points, risk_map.axes
    if surface.ndim == 1:
        axes.plot(lines[0], surface, color=style.INK, linewidth=1)
        heights = np.linspace(min(surface.min(), -1) - 0.3, max(surface.max(), 1) + 0.3, 2)
        surface, lines = np.tile(heights[:, None], len(surface)), [lines[0], heights]
        points, variables = np.c_[points, risk_map.fitted], [variables[0], "Decision value"]
    reach = np.abs(surface).max() + 2
    axes.contourf(*lines, surface, [-reach, -1, 0, 1, reach], colors=_REGION_COLOURS, zorder=0)
    if surface.min() < 0 < surface.max():
        axes.contour(*lines, surface, [0], colors=style.INK, linewidths=0.8)
    scatter_classes(axes, points, table.labels, name_classes(table))
    axes.set(xlabel=shorten(variables[0]), ylabel=shorten(variables[1]))
    return figure


def risk_groups(groups: pd.DataFrame, models: Sequence[str]) -> Figure:
    figure, axes = new_figure(right=2.2)
    for name, marker in zip(models, cycle("s^DvP*")):
        axes.plot(groups["group"], groups[name], marker=marker, markersize=4, label=name)
    observed = groups["group"], groups["observed"], groups["standard_error"]
    axes.errorbar(*observed, fmt="o", color=style.INK, capsize=3, linewidth=1, label="Observed")
    axes.set(xlabel="Risk group", ylabel="Rate of the event", xticks=groups["group"])
    axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1))
    return figure
