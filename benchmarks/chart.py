"""Draw docs/performance.png from the table of ratios in docs/performance.md."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parents[1] / "docs"


def read_ratios():
    page = (DOCS / "performance.md").read_text(encoding="utf-8")
    header, _, *rows = page[page.index("| Table | RBF") :].split("\n\n")[0].splitlines()
    names = [cell.strip() for cell in header.split("|")[2:-1]]
    return names, np.array([row.split("|")[2:-1] for row in rows], float).T


def draw(names, ratios):
    figure = Figure(figsize=(8, 4.8), layout="constrained")
    axes, order = figure.subplots(), np.argsort(np.median(ratios, axis=1))
    for place, column in enumerate(ratios[order]):
        colours = np.where(column < 2, "#d55e00", "#0072b2")
        axes.scatter(column, np.full(len(column), place), s=22, c=colours, alpha=0.6, linewidths=0)
    for ratio, style in (1, "-"), (2, "--"):
        axes.axvline(ratio, color="0.5", linestyle=style, linewidth=0.8)
    ticks = 0.5, 1, 2, 5, 10, 20, 50, 100, 200
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_yticks(range(len(names)), [names[at] for at in order])
    axes.set_xlabel("Times as fast as the faster peer. A dot is a table; orange is under 2.")
    axes.spines[["top", "right"]].set_visible(False)
    return figure


if __name__ == "__main__":
    draw(*read_ratios()).savefig(DOCS / "performance.png", dpi=110)
