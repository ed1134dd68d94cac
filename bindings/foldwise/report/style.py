"""How a figure is made: its size, its colours, plain text, and the same SVG every time.

Margins are given, not found: a layout engine draws each figure twice. The report builds and
saves figures inside `styled`; use it too when drawing one by hand.
"""

import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's colours, which stay distinct under the common forms of colour blindness.
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
PURPLE, SKY, YELLOW = "#cc79a7", "#56b4e9", "#f0e442"
GREY, INK = "#8a8f98", "#1d2330"
COLOURS = (BLUE, RED, GREEN, ORANGE, PURPLE, SKY, YELLOW, INK)
SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"

FULL_WIDTH, HALF_WIDTH = 7.2, 3.6  # Inches. Two half-width figures in a row share a line.
LONGEST_LABEL = 36
CHARACTER_WIDTH = 0.068  # Inches, on the generous side, in a tick's label.

SETTINGS: dict[Any, Any] = {
    "axes.edgecolor": GREY,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "axes.titley": 1.0,  # Spares measuring everything that a title might overlap.
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "savefig.bbox": "standard",
    "svg.fonttype": "none",  # Text stays text, for editors and screen readers.
    "svg.hashsalt": "foldwise",
    "svg.image_inline": True,
    "text.parse_math": False,  # A column may be called "$ per $".
    "text.usetex": False,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
}


@contextmanager
def styled() -> Iterator[None]:
    """Apply the style for a while, leaving the user's own settings as they were."""
    with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
        # The browser draws the text, and has fonts for scripts that matplotlib's lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        warnings.filterwarnings("ignore", "Matplotlib currently does not support")
        yield


def new_figure(
    width: float = FULL_WIDTH,
    height: float = 3.2,
    *,
    left: float = 0.62,
    bottom: float = 0.5,
    right: float = 0.15,
    top: float = 0.15,
) -> tuple[Figure, Axes]:
    """Make a figure with one pair of axes. The size and margins are in inches.

    A logarithmic axis labels itself with mathtext, so give it ticks and labels of your own.
    """
    figure = Figure(figsize=(width, height))
    inner = (1 - (left + right) / width, 1 - (bottom + top) / height)
    return figure, figure.add_axes((left / width, bottom / height, *inner))


def shorten(label: object) -> str:
    """Fit a name on one line. Its middle goes, since long names differ at either end."""
    text = "".join(c if c.isprintable() else " " for c in str(label))
    half = LONGEST_LABEL // 2
    return text if len(text) <= LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"


def room_for(labels: Iterable[str]) -> float:
    """The margin, in inches, that these tick labels need."""
    return 0.2 + CHARACTER_WIDTH * max(map(len, labels), default=0)


def to_svg(figure: Figure) -> str:
    """Draw a figure, with no date or random identifier."""
    text = io.StringIO()
    with styled():
        figure.savefig(
            text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    return text.getvalue()
