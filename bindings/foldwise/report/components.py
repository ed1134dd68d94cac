"""Rows drawn by class, as on the first two principal components."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from foldwise.report.style import COLOURS, HALF_WIDTH, new_figure, shorten
from foldwise_engine.jit import Floats, Ints

_MARKERS = "o^sDvP"
_MANY_ROWS = 300  # Above this, markers shrink and become one image, which keeps the SVG small.


def scatter_classes(axes: Axes, points: Floats, labels: Ints, classes: Sequence[str]) -> None:
    """Draw (n_rows, 2) points, with a legend above the axes."""
    is_crowded = len(labels) > _MANY_ROWS
    handles = [
        axes.scatter(
            points[labels == label, 0],
            points[labels == label, 1],
            s=7 if is_crowded else 22,
            color=COLOURS[label % len(COLOURS)],
            marker=_MARKERS[label % len(_MARKERS)],
            alpha=0.6 if is_crowded else 0.85,
            linewidths=0,
            rasterized=is_crowded,
        )
        for label in range(len(classes))
    ]
    # Given apart from their handles, names that start with an underscore are not hidden.
    names = [shorten(name) for name in classes]
    axes.legend(handles, names, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0)


def score_plot(scores: Floats, explained: Floats, labels: Ints, classes: Sequence[str]) -> Figure:
    """A half-width figure of what `principal_components` returns, for two components or more."""
    figure, axes = new_figure(HALF_WIDTH, 3.2, top=0.3)
    scatter_classes(axes, scores[:, :2], labels, classes)
    axes.set_xlabel(f"Component 1 ({explained[0]:.0%} of the variance)")
    axes.set_ylabel(f"Component 2 ({explained[1]:.0%})")
    return figure
