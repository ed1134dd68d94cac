"""The part of a report that compares feature selectors and classifiers."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from foldwise.report.section import Chart, Listing, Section
from foldwise.report.style import BLUE, INK, ORANGE, SKY, new_figure, room_for
from foldwise.report.wording import METRICS, capital
from foldwise.studies.analysis import Results
from foldwise.studies.compare import MEASURES, NO_SELECTOR, Best, contrast_published
from foldwise.tables.wording import count

_SELECTORS = {
    "infogain": "Information gain",
    "chisquared": "Chi-square",
    "rfe": "SVM-RFE",
    "cfs": "CFS",
    NO_SELECTOR: "No selection",
}
_MODELS = {"bayes": "naive Bayes", "forest": "random forest", "tree": "C4.5 tree"}
_KERNELS = {"rbf": "RBF SVM", "poly": "polynomial SVM", "linear": "linear SVM"}
_LISTED = 10


def _title(selector: str) -> str:
    return _SELECTORS.get(selector, selector)


def _metric(name: str) -> str:
    return "MCC" if name == "mcc" else METRICS[name]  # The full name would crowd the tables.


def _classifier(settings: dict[str, Any]) -> str:
    """Such as 'RBF SVM, sigma 2, cost 100'."""
    model = settings["model"]
    numbers = (
        f"{name} {value:g}"
        for name, value in settings.items()
        if name != "top" and not isinstance(value, str)
    )
    family = _KERNELS[settings["kernel"]] if model == "svm" else _MODELS.get(model, model)
    return ", ".join([family, *numbers])


def _winner(best: Best) -> str:
    top = best.settings.get("top", "all")
    return f"{'' if top == 'all' else f'top {top}, '}{_classifier(best.settings)}"


def _draw_best(found: dict[str, Any], metric: str) -> Figure:
    """A bar for each selector's best, which names it, and the corrected estimate below."""
    selectors, published = found["selectors"], found["as_published"]
    series = [("Best candidate (optimistic)", SKY, [own.optimistic for own in selectors.values()])]
    if published:
        series.insert(0, ("As published (leaky)", ORANGE, list(published["selectors"].values())))
    titles, pitch = [_title(name) for name in selectors], len(series) + 1.6
    places = pitch * np.arange(len(titles))
    height = 0.9 + 0.19 * pitch * len(titles)
    figure, axes = new_figure(height=height, left=room_for(titles), top=0.35, right=2.9)
    for offset, (label, colour, bests) in enumerate(series):
        values = [best.pooled for best in bests]
        axes.barh(places + offset, values, 0.85, color=colour, label=label)
        for place, best in zip(places + offset, bests, strict=True):
            text, beside = f"{best.pooled:.2f}: {_winner(best)}", axes.get_yaxis_transform()
            axes.text(1.01, place, text, transform=beside, va="center", fontsize=7)
    value, low, high = np.array([own.estimate for own in selectors.values()]).T
    errors, label = np.maximum([value - low, high - value], 0), "Corrected, with 95% interval"
    axes.errorbar(value, places + len(series), xerr=errors, fmt="o", ms=4, color=BLUE, label=label)
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.set_yticks(places + len(series) / 2, titles)
    axes.invert_yaxis()
    axes.set_xlabel(_metric(metric))
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
    return figure


def _list_rankings(rankings: pd.DataFrame) -> pd.DataFrame:
    """A column for each selector."""
    cells = rankings["feature"] + rankings["share_of_splits"].map(" ({:.0%})".format)
    columns = {
        _title(str(selector)): own.head(_LISTED).reset_index(drop=True)
        for selector, own in cells.groupby(rankings["selector"], sort=False)
    }
    return pd.DataFrame(columns).fillna("")


def _list_families(results: Results, selector: str) -> pd.DataFrame:
    """The best of each family of classifiers, over all numbers of features."""
    board = results.tables[f"selector_{selector}"].sort_values("rank")
    board = board.drop_duplicates(board.columns.intersection(["model", "kernel"]))
    names = [_classifier(results.assessment.settings[index]) for index in board.index]
    frame = pd.DataFrame({"Classifier": names}, board.index)
    frame.loc[~board["converged"], "Classifier"] += " (not converged)"
    if "top" in board and selector != NO_SELECTOR:
        frame["Top"] = board["top"]
    return frame.assign(
        **{capital(_metric(name)): board[name].round(3) for name in MEASURES if name in board}
    )


def sections(results: Results) -> list[Section]:
    found, metric = results.summary["compare"], str(results.assessment.protocol.metric)
    compared = Section("Selectors compared")
    if found["as_published"]:
        compared.parts.append(contrast_published(found["as_published"]["best"], results.assessment))
    if found["selectors"]:
        caption = (
            f"The best {_metric(metric)} reached with each selector, pooled over folds, and the "
            "candidate that reached it. A best of many is optimistic; the points correct for that "
            "within each selector, and the headline for the choice of selector too."
        )
        compared.parts.append(Chart("best_by_selector", _draw_best(found, metric), caption))
    if found["rankings"]:
        caption = (
            f"Up to {_LISTED} of each selector's features on all rows, with the share of splits "
            "that also kept them. Rankings run best first; CFS's subset has no order. "
            "rankings.csv has them all."
        )
        compared.parts.append(Listing(_list_rankings(results.tables["rankings"]), caption))
    families = Section("Classifiers by selector")
    families.parts.append(
        f"Each row is the best of its family by {_metric(metric)}, on the splits that chose it, so "
        "these values are optimistic. They are pooled over folds. The files also give means over "
        "folds, and every number of features."
    )
    for name in found["selectors"]:
        caption = f"{_title(name)} (selector_{name}.csv)."
        families.parts.append(Listing(_list_families(results, name), caption))
    return [compared, families]


def methods(results: Results) -> str:
    search, settings = results.summary["search"], results.assessment.settings
    grid = search["grid"]
    n_sets = len({(own.get("selector"), own.get("top")) for own in settings})
    weight = grid["class_weight"]
    weights = {"balanced": "weighted to balance the classes", "none": "unweighted"}.get(
        weight, f"weighted {weight}:1 in favour of the event"
    )
    text = (
        f"Following Oh et al. (2009), {count(n_sets, 'feature set')} "
        f"(selectors: {', '.join(map(_title, grid['selector']))}) were crossed with "
        f"{count(len(settings) // n_sets, 'classifier')}."
    )
    if "svm" in grid["model"]:
        text += f" The SVMs were {weights}."
    if search["as_published"]:
        text += (
            " For comparison only, the search was repeated with features selected on all rows, as "
            "in that paper; this leaks the outcome into the test folds."
        )
    return text
