"""The part of a report that shows a signature: how it was found, its values and its vote."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from foldwise.report.components import scatter_classes, score_plot
from foldwise.report.section import Chart, Listing, Section
from foldwise.report.style import (
    BLUE,
    DIVERGING,
    GREY,
    HALF_WIDTH,
    INK,
    RED,
    new_figure,
    room_for,
    shorten,
)
from foldwise.studies.analysis import Results
from foldwise.studies.components import principal_components
from foldwise.studies.signature import contrast_published, describe_filter, describe_fold_change
from foldwise.tables.wording import count
from foldwise_engine.jit import Floats
from foldwise_engine.selection.signature import FittedSignature

_LISTED = 40  # Features in the heat map and the table.
_CELLS = 200  # Along each axis. Of features that share a cell, one is drawn.
_CURVE_POINTS = 2000
_Z_LIMIT = 2.5


def _thin(points: Floats) -> Floats:
    """The finite ones of (2, n) points, without those that others would hide."""
    points = points[:, np.isfinite(points).all(axis=0)]
    if points.size == 0:
        return points
    low, span = points.min(axis=1, keepdims=True), np.ptp(points, axis=1, keepdims=True)
    cells = ((points - low) / np.where(span > 0, span, 1) * (_CELLS - 1)).astype(int)
    return points[:, np.unique(cells[0] * _CELLS + cells[1], return_index=True)[1]]


def _draw_filter(results: Results) -> Figure:
    filtered, signature = results.details.fitted.filtered, results.tables["signature"]
    figure, axes = new_figure(HALF_WIDTH, top=0.3)
    if filtered.rule == "skipped":
        fisher = -np.sort(-filtered.fisher)
        everything = np.array([np.arange(1, len(fisher) + 1), fisher])
        chosen = signature["rank"]
        axes.set_xlabel("Rank")
    else:
        everything = np.array([filtered.fold_change, filtered.fisher])
        chosen = signature["fold_change"]
        axes.set_xlabel(f"Fold change ({'log2' if filtered.rule == 'ratio' else 'difference'})")
    axes.plot(*_thin(everything), ".", ms=2, color=GREY, rasterized=True, label="All features")
    axes.plot(chosen, signature["fisher_ratio"], "o", ms=3.5, color=RED, label="Signature")
    for cut in filtered.cuts or ():
        axes.axvline(cut, color=INK, linestyle=":", linewidth=0.8)
    axes.axhline(results.summary["search"]["min_fisher"], color=INK, linestyle=":", linewidth=0.8)
    axes.set_ylabel("Fisher ratio")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
    return figure


def _draw_curve(fitted: FittedSignature, honest: float) -> Figure:
    figure, axes = new_figure(HALF_WIDTH, top=0.3, right=0.25)
    n_lengths = len(fitted.curve)
    spaced = np.geomspace(1, n_lengths, _CURVE_POINTS).round().astype(int)
    lengths = np.union1d(spaced, [fitted.length])
    axes.plot(lengths, fitted.curve[lengths - 1], color=BLUE, linewidth=1, label="Optimistic")
    axes.plot(fitted.length, fitted.curve[fitted.length - 1], "o", color=RED)
    axes.axhline(honest, color=INK, linestyle="--", linewidth=1, label="Honest estimate")
    axes.set_xscale("log")
    steps = (1,) if n_lengths > 200 else (1, 2, 5)
    ticks = [
        tick for power in range(7) for step in steps if (tick := step * 10**power) <= n_lengths
    ]
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.minorticks_off()
    axes.set(xlabel="Features, by falling Fisher ratio", ylabel="Leave-one-out accuracy")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
    return figure


def _draw_heat_map(results: Results) -> Figure:
    table, values = results.table, results.details.values[:, :_LISTED]
    names = [shorten(name) for name in results.tables["signature"]["feature"].head(_LISTED)]
    spread, sizes = values.std(axis=0), np.bincount(table.labels)
    scores = (values - values.mean(axis=0)) / np.where(spread > 0, spread, 1)
    height = max(0.6 + 0.16 * len(names), 1.4)
    figure, axes = new_figure(height=height, left=room_for(names), bottom=0.35, right=0.8)
    image = axes.imshow(
        scores[np.argsort(table.labels, kind="stable")].T,
        DIVERGING,
        vmin=-_Z_LIMIT,
        vmax=_Z_LIMIT,
        aspect="auto",
        interpolation="nearest",
    )
    axes.axvline(sizes[0] - 0.5, color=INK)
    axes.set_xticks(np.cumsum(sizes) - sizes / 2 - 0.5, [shorten(name) for name in table.classes])
    axes.set_yticks(range(len(names)), names)
    axes.tick_params(length=0)
    figure.colorbar(image, axes.inset_axes((1.02, 0, 0.02, 1)), label="z-score")
    return figure


def _draw_votes(results: Results) -> Figure:
    votes, classes = results.tables["votes"], results.table.classes
    labels, shares = results.table.labels[votes.index], votes["votes_for_event"].to_numpy()
    order = np.lexsort([shares, labels])
    figure, axes = new_figure(HALF_WIDTH, top=0.3)
    points = np.column_stack([np.arange(1, len(order) + 1), shares[order]])
    scatter_classes(axes, points, labels[order], classes)
    axes.axhline(0.5, color=INK, linestyle=":", linewidth=0.8)
    axes.set(xlabel="Samples, by class and vote", ylabel="Share of votes for the event")
    axes.set_ylim(-0.04, 1.04)
    return figure


def _list_signature(results: Results) -> pd.DataFrame:
    other, event = results.table.classes
    headings = {
        "rank": "Rank",
        "feature": "Feature",
        "fisher_ratio": "Fisher ratio",
        "fold_change": "Fold change",
        "mean_in_events": f"Mean in {event}",
        "mean_in_others": f"Mean in {other}",
    }
    frame = results.tables["signature"].head(_LISTED)[list(headings)]
    return frame.dropna(axis="columns", how="all").rename(columns=headings)


def sections(results: Results) -> list[Section]:
    summary, table, (fitted, values) = results.summary, results.table, results.details
    finding = Section("Finding the signature")
    finding.parts.append(f"{describe_fold_change(summary)} {describe_filter(summary)}")
    if summary["signature"]["as_published"]:
        finding.parts.append(contrast_published(summary))
    finding.parts.extend(
        [
            Chart(
                "filter",
                _draw_filter(results),
                "How well each feature separates the classes. Dotted lines mark the filter.",
            ),
            Chart(
                "accuracy_curve",
                _draw_curve(fitted, summary["estimate"]["accuracy"].value),
                "Accuracy against the length of the list; the point marks the signature. The "
                "curve is optimistic, because the filter and the ranking saw every row.",
            ),
        ]
    )
    shown = f"The signature's {count(fitted.length, 'feature')}"
    if fitted.length > _LISTED:
        shown = f"The first {_LISTED} of the signature's {fitted.length:,} features"
    n_wrong = int((results.tables["votes"]["share_correct"] < 0.5).sum())
    signature: list[str | Chart | Listing] = [
        Listing(_list_signature(results), f"{shown} (signature.csv)."),
        Chart("heat_map", _draw_heat_map(results), f"{shown}, with a column for each sample."),
        Chart(
            "components",
            score_plot(*principal_components(values, 2), table.labels, table.classes),
            "Principal components of the signature. Its features were chosen to separate these "
            "very samples, so separation here is no evidence.",
        ),
        Chart(
            "votes",
            _draw_votes(results),
            f"Each sample's vote by signatures found without it: {count(n_wrong, 'sample')} "
            "misclassified (votes.csv). A share of votes is not a probability.",
        ),
    ]
    return [finding, Section("The signature", signature)]


def methods(results: Results) -> str:
    summary = results.summary
    search = summary["search"]
    tails = ""
    if summary["signature"]["cuts"]:
        tails = " and a fold change beyond percentiles {:g} and {:g}".format(*search["tails"])
    return (
        f"Following Saligan et al. (2014), features with a Fisher ratio above "
        f"{search['min_fisher']:g}{tails} were ranked by Fisher ratio. "
        f"{describe_fold_change(summary)} A sample was assigned to the class at the least "
        f"{search['average']} standardised Euclidean distance. The signature was the shortest "
        "list with the highest leave-one-out accuracy, and its nested prefixes voted on new "
        "samples. All these steps were repeated inside each split."
    )
