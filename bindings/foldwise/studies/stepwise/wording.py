"""The findings in sentences, for the terminal and the report."""

from collections.abc import Iterator
from typing import Any

from foldwise.studies.stepwise.options import SAMPLES_PER_ROW, Options
from foldwise.tables.wording import count

CRITERIA = {
    "leave-one-out": "leave-one-out",
    "folds": "folds",
    "bootstrap": "out of bag",
    ".632": ".632 bootstrap",
    "aic": "AIC",
    "bic": "BIC",
}
SEPARATION = (
    "These variables separate the classes, wholly or for a few rows, as a rare category can. So no "
    "finite fit exists, and there are no tests. --firth gives a finite formula."
)

_NAMED_ROWS = 5


def describe_estimate(options: Options) -> str:
    if options.order is None:
        order = f"it is corrected for picking the order among 1 to {options.max_order}"
    elif isinstance(options.order, str):
        order = f"so was their number, by {CRITERIA[options.order]}"
    else:
        order = f"the order, {options.order}, is taken as fixed beforehand"
    return (
        "The headline estimate is for the logistic formula that forward selection builds. Its "
        f"variables were chosen anew in every training set, and {order}."
    )


def describe_orders(summary: dict[str, Any]) -> str:
    found = summary["stepwise"]
    each = (f"{order} by {CRITERIA[name]}" for name, order in found["preferred_orders"].items())
    text = f"Best order: {', '.join(each)}."
    if found["passed_over"]:
        text += (
            f" Order {found['passed_over']} was passed over, as it has no finite fit on some "
            "splits; --firth lets it compete."
        )
    return text


def describe_frequency(summary: dict[str, Any]) -> str:
    frequency, data = summary["stepwise"]["frequency"], summary["data"]
    text = (
        f"The formula's variables were chosen in {frequency['share']:.0%} of "
        f"{count(frequency['samples'], 'bootstrap sample')}"
    )
    if frequency["samples"] < (usual := SAMPLES_PER_ROW * (data["groups"] or data["rows"])):
        text += f" (the paper's rule asks for --bootstraps {usual})"
    for first in frequency["commonest"][:1]:
        if first["share"] > frequency["share"]:
            return f"{text}; the commonest set is {first['variables']}, in {first['share']:.0%}."
        if first["coalesced_share"] > frequency["share"]:
            return f"{text}, or {first['coalesced_share']:.0%} with correlated stand-ins."
    return f"{text}."


def describe_influence(found: dict[str, Any]) -> str:
    rows = found["influential_rows"]
    if not rows:
        return "No row has a Cook's distance above 4/n."
    named = ", ".join(
        f"{row.get('id') or 'row ' + str(row['row'])} ({row['cooks_distance']:.2g})"
        for row in rows[:_NAMED_ROWS]
    )
    return f"Cook's distance is above 4/n in {count(len(rows), 'row')}, kept in. Highest: {named}."


def describe_published(published: dict[str, Any]) -> str:
    svm = published["svm"]
    return (
        f"As published ({CRITERIA[published['resampling']]}): order {published['order']}, "
        f"{' + '.join(published['variables'])} in {published['share']:.0%} of bootstrap samples; "
        f"logistic spearman {published['logistic']['spearman']:.3f}; SVM (sigma {svm['sigma']:g}, "
        f"C {svm['cost']:g}) spearman {svm['spearman']:.3f}. {published['label']}"
    )


def format_interval(row: dict[str, Any], name: str, sign: str = "") -> str:
    value, low, high = (f"{row[name + end]:{sign}.3f}" for end in ("", "_low", "_high"))
    return f"{value} ({low} to {high})"


def list_remarks(summary: dict[str, Any]) -> Iterator[str]:
    """Without the formula itself, which is printed with the saved model."""
    found, metric = summary["stepwise"], summary["search"]["metric"]
    yield f"\n{found['estimated']}"
    if found["is_finite"]:
        tests = ", ".join(f"{term['term']} {term['p']:.2g}" for term in found["terms"][1:])
        yield f"Wald p (too small, as they ignore the selection): {tests}."
        yield describe_influence(found)
    else:
        yield SEPARATION
    yield describe_orders(summary)
    yield describe_frequency(summary)

    svm = found["svm"]
    yield (
        f"\nOn the same splits, {metric} and its lead over the formula (the SVM has the formula's "
        f"variables, sigma {svm['sigma']:g} and C {svm['cost']:g}):"
    )
    width = max(len(row["model"]) for row in found["models"])
    for place, row in enumerate(found["models"]):
        lead = f"  {format_interval(row, 'lead', '+')}" if place else ""
        yield f"  {row['model']:{width}}  {format_interval(row, metric)}{lead}"
    if found["dose_models"]:
        yield from found["dose_models"]["doubts"]
    if found["as_published"]:
        yield f"\n{describe_published(found['as_published'])}"
