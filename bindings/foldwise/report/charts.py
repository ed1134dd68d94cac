"""The figures that every report has."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from foldwise.report.style import (
    BLUE,
    FULL_WIDTH,
    GREY,
    HALF_WIDTH,
    INK,
    ORANGE,
    SEQUENTIAL,
    new_figure,
    room_for,
    shorten,
)

_LINE_HEIGHT = 0.135  # Inches, for a row of the heat map.
_QUARTERS = 0, 0.25, 0.5, 0.75, 1


def _unit_square(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure, axes = new_figure(HALF_WIDTH, 3.4)
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xticks=_QUARTERS, yticks=_QUARTERS)
    _label(axes, x_label, y_label)
    return figure, axes


def _label(axes: Axes, x_label: str, y_label: str) -> None:
    """At fixed places, which spares measuring every tick."""
    width, height = np.divide(axes.bbox.size, axes.figure.dpi)
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.xaxis.set_label_coords(0.5, -0.28 / height)
    axes.yaxis.set_label_coords(-0.44 / width, 0.5)


def draw_roc(curve: pd.DataFrame) -> Figure:
    figure, axes = _unit_square("1 - specificity", "Sensitivity")
    axes.plot(*curve.to_numpy().T, color=BLUE)
    return figure


def draw_calibration(bins: pd.DataFrame) -> Figure:
    figure, axes = _unit_square("Predicted probability", "Observed share")
    by_class = bins.groupby("class", sort=False)
    lines = [
        axes.plot(*own[["predicted", "observed"]].to_numpy().T, "o-", markersize=4)[0]
        for _, own in by_class
    ]
    if len(lines) == 1:
        axes.vlines(bins["predicted"], bins["low"], bins["high"], color=BLUE, alpha=0.4)
    elif len(lines) <= 8:
        axes.legend(lines, [shorten(name) for name, _ in by_class], loc="upper left")
    return figure


def draw_decision_curve(curve: pd.DataFrame) -> Figure:
    figure, axes = new_figure(FULL_WIDTH, 2.6)
    thresholds, model, treat_all = curve.to_numpy().T
    axes.plot(thresholds, model, color=BLUE, label="Act on the model", zorder=3)
    axes.plot(thresholds, treat_all, "--", color=ORANGE, label="Act on everyone")
    axes.plot([0, 1], [0, 0], ":", color=INK, label="Act on no one")
    top = max(model.max(), treat_all.max(), 0.01)
    axes.set(xlim=(0, 1), ylim=(-0.2 * top, 1.1 * top))
    axes.locator_params(nbins=5)
    axes.legend(loc="upper right")
    _label(axes, "Risk at which one would act", "Net benefit")
    return figure


def _name_rows(axes: Axes, names: list[str], size: float) -> None:
    """As plain text, since a tick takes several times as long to make."""
    axes.set_yticks([])
    place = axes.get_yaxis_transform()
    for row, name in enumerate(names):
        axes.text(-0.01, row, name, transform=place, ha="right", va="center", size=size)


def draw_stability(chosen: pd.DataFrame) -> Figure:
    names = [shorten(name) for name in chosen["feature"]]
    figure, axes = new_figure(FULL_WIDTH, 0.7 + 0.19 * len(names), left=room_for(names), right=0.25)
    axes.hlines(range(len(names)), 0, chosen["share"], color=BLUE, linewidth=9)
    axes.set(xlim=(0, 1), ylim=(len(names) - 0.4, -0.6), xticks=_QUARTERS)
    _label(axes, "Share of training sets that chose it", "")
    _name_rows(axes, names, 8)
    return figure


def draw_grid(cells: pd.DataFrame, best: tuple[str, str], metric: str) -> Figure:
    """A row for each classifier and a column for each feature set, with a mark on the best."""
    rows, columns = ([shorten(name) for name in axis] for axis in cells.axes)
    left, bottom = room_for(rows), room_for(columns)
    height = max(_LINE_HEIGHT * len(rows), min(0.4 * len(rows), 1.5))
    figure, axes = new_figure(
        FULL_WIDTH, height + bottom + 0.65, left=left, bottom=bottom, top=0.65
    )
    shown: dict[str, Any] = {"cmap": SEQUENTIAL, "aspect": "auto", "interpolation": "none"}
    low, high = axes.imshow(cells.to_numpy(float), **shown).get_clim()
    axes.plot(
        cells.columns.get_loc(best[0]), cells.index.get_loc(best[1]), "o", ms=5, c="w", mec=INK
    )
    axes.set_axis_off()
    _name_rows(axes, rows, 7)
    place = axes.get_xaxis_transform()
    for column, name in enumerate(columns):
        axes.text(
            column,
            -0.05 / height,
            name,
            transform=place,
            ha="center",
            va="top",
            size=7,
            rotation=90,
        )

    # The key shares the axes, as a colour bar would take as long to draw as the map.
    top, middle = 1 + 0.4 / height, 1 + 0.33 / height
    limits, extent = axes.axis(), (0.3, 0.7, top - 0.14 / height, top)
    axes.imshow(
        np.arange(64)[None], extent=extent, transform=axes.transAxes, clip_on=False, **shown
    )
    axes.axis(limits)
    for x, text, side in (0.29, f"{metric}  {low:.3f}", "right"), (0.71, f"{high:.3f}", "left"):
        axes.text(x, middle, text, transform=axes.transAxes, ha=side, va="center", size=8)
    return figure
