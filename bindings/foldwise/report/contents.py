"""A report's sections, in order. A study adds its own in the module that bears its name."""

from collections.abc import Iterator
from importlib import import_module

import numpy as np
import pandas as pd

from foldwise.report import charts, prose, wording
from foldwise.report.curves import best_selecting
from foldwise.report.section import Chart, Listing, Section
from foldwise.report.wording import METRICS, capital, spell_interval, split_settings
from foldwise.studies.analysis import Analysis, Results
from foldwise.tables.wording import count

Tables = dict[str, pd.DataFrame]
Parts = Iterator[str | Chart | Listing]

_STABLE_FEATURES = 15
_GRID_LINES = 50  # Of the heat map, each way.
_LEADERS = 10


def list_sections(results: Results, tables: Tables) -> list[Section]:
    """All that come between the answer and the model."""
    common = {
        "Data and exclusions": _data(results),
        "Performance": _performance(results, tables),
        "External validation": _external(results, tables),
        "Feature stability": _stability(results, tables),
        "The search": _grid(results),
    }
    sections = [Section(title, list(parts)) for title, parts in common.items()]
    if results.study != Analysis.name:
        sections += import_module(f"foldwise.report.{results.study}").sections(results)
    return [section for section in sections if section.parts]


def write_methods(results: Results) -> str:
    own = ""
    if results.study != Analysis.name:
        own = import_module(f"foldwise.report.{results.study}").methods(results)
    return prose.write_methods(results.summary, own)


def _data(results: Results) -> Parts:
    table = results.table
    yield " ".join(wording.describe_data(results.summary["data"]))
    n_gaps = int(np.isnan(table.values).any(axis=1).sum())
    left_out = f"Left out: {count(table.excluded_rows, 'row')}."
    yield (
        f"{left_out if table.excluded_rows else 'No row was left out.'} "
        + (f"Values are missing in {count(n_gaps, 'row')}." if n_gaps else "No value is missing.")
    )
    yield from table.notes


def _list_metrics(frame: pd.DataFrame, heading: str) -> pd.DataFrame:
    frame = frame.set_index("metric")
    frame = frame.loc[[name for name in METRICS if name in frame.index]]
    shown = {
        "Metric": [capital(METRICS[name]) for name in frame.index],
        heading: list(map(spell_interval, frame[["value", "low", "high"]].to_numpy())),
    }
    if "optimistic" in frame:
        shown["Winner, uncorrected"] = frame["optimistic"].tolist()
    return pd.DataFrame(shown)


def _performance(results: Results, tables: Tables) -> Parts:
    summary, is_search = results.summary, len(results.assessment.settings) > 1
    metrics = tables["metrics"] if is_search else tables["metrics"].drop(columns="optimistic")
    yield Listing(
        _list_metrics(metrics, f"{'Corrected' if is_search else 'Held out'} (95% interval)"),
        "Expected on new rows. Metrics of predicted classes use each classifier's own cut-off.",
    )
    yield from wording.describe_checks(summary)
    if "roc" in tables:
        is_mixed = results.assessment.held_out.is_mixed
        how = "ranked within each split and averaged" if is_mixed else "pooled over the splits"
        area = f"Its area is {summary['best']['optimistic']['auc']:.3f}"
        caption = f"ROC curve of the held-out scores, {how}. {area}."
        if is_search:
            caption = (
                f"ROC curve of the winner's held-out scores, {how}. {area}, which is not corrected "
                f"for the search; the corrected AUC is {summary['estimate']['auc'].value:.3f}."
            )
        yield Chart("roc", charts.draw_roc(tables["roc"]), caption)
    else:
        caption = "How the winner called each class's held-out rows, not corrected for the search."
        yield Listing(tables["confusion"], caption)
    yield Chart(
        "calibration",
        charts.draw_calibration(tables["calibration"]),
        "Cross-fitted probabilities in equally full bins: other rows picked the winner and fitted "
        f"its calibrator. The diagonal is ideal. {' '.join(wording.describe_calibration(summary))}",
    )
    if "decision_curve" in tables:
        yield Chart(
            "decision_curve",
            charts.draw_decision_curve(tables["decision_curve"]),
            "Decision curve of the same probabilities. The model is of use at the risks where it "
            "lies above both other lines.",
        )


def _external(results: Results, tables: Tables) -> Parts:
    if not (external := results.summary["external"]):
        return
    yield " ".join(wording.describe_external(external))
    yield from external["notes"]
    yield Listing(
        _list_metrics(tables["external_metrics"], "External (95% interval)"),
        f"The frozen model on the external rows. {results.summary['model']['rule']}",
    )
    if "external_roc" in tables:
        caption = f"External ROC curve, of area {external['estimate']['auc'].value:.3f}."
        yield Chart("external_roc", charts.draw_roc(tables["external_roc"]), caption)
    figure = charts.draw_calibration(tables["external_calibration"])
    yield Chart("external_calibration", figure, "External calibration, in equally full bins.")


def _stability(results: Results, tables: Tables) -> Parts:
    assessment = results.assessment
    if not (selecting := best_selecting(assessment)):
        return
    index, stability = selecting
    if index == assessment.best_index:
        yield " ".join(wording.describe_selection(results.summary))
    else:
        yield (
            "The winner uses every feature. These are the choices of the best candidate that "
            f"selects some: {'; '.join(split_settings(assessment.settings[index]))}."
        )
    figure = charts.draw_stability(tables["stability"].head(_STABLE_FEATURES))
    caption = (
        f"The features chosen most often, of {len(stability.features):,} that were ever chosen."
    )
    yield Chart("stability", figure, caption)


def _grid(results: Results) -> Parts:
    assessment = results.assessment
    board, metric = assessment.leaderboard, str(assessment.protocol.metric)
    if len(board) == 1:
        return
    name = capital(METRICS[metric])
    labels = [split_settings(assessment.settings[index]) for index in board.index]
    ranked = pd.DataFrame(labels, columns=["Features", "Classifier"], index=board.index)
    ranked[name] = board[metric].where(board["converged"] | ~board["converged"].any())
    yield Listing(ranked.head(_LEADERS), "The leaders, uncorrected. results.csv lists them all.")

    leading = [ranked[axis].unique()[:_GRID_LINES] for axis in ("Features", "Classifier")]
    kept = ranked[ranked["Features"].isin(leading[0]) & ranked["Classifier"].isin(leading[1])]
    kept = kept.sort_index()  # The grid's own order.
    cells = kept.groupby(["Classifier", "Features"])[name].max().unstack()
    by_selector = sorted(kept["Features"].unique(), key=lambda label: label.partition(" ")[0])
    cells = cells.loc[kept["Classifier"].unique(), by_selector]
    cut = f" Only the best {_GRID_LINES} rows and columns are shown." * (len(kept) < len(ranked))
    yield Chart(
        "grid",
        charts.draw_grid(cells, labels[0], name),
        f"Uncorrected held-out {METRICS[metric]} by classifier and feature set. The dot marks the "
        f"winner. A blank cell was not tried, or did not converge.{cut}",
    )
