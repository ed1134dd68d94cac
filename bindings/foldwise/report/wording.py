"""Sentences that the terminal and the report share."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from foldwise.tables.wording import count

METRICS = {
    "auc": "AUC",
    "mcc": "Matthews correlation",
    "balanced_accuracy": "balanced accuracy",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "accuracy": "accuracy",
    "brier": "Brier score",
    "precision": "precision",
    "f1": "F1",
    "average_precision": "average precision",
    "spearman": "Spearman correlation",
    "log_loss": "log loss",
}
BASELINES = {
    "prevalence": "always guessing the commonest class",
    "logistic": "logistic regression",
}

_NAMED_FEATURES = 10


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def spell_interval(interval: Any, sign: str = "", digits: int = 3) -> str:
    return "{0:{3}} ({1:{3}} to {2:{3}})".format(*interval, f"{sign}z.{digits}f")


def split_settings(settings: Mapping[str, Any]) -> tuple[str, str]:
    """A candidate's features and its classifier, such as 'fscore 3' and 'rbf, sigma 2, cost 10'."""
    model = dict(settings)
    features = " ".join(str(model.pop(key)) for key in ("selector", "top") if key in model)
    if "kernel" in model:
        model.pop("model", None)
    return features, ", ".join(
        value if isinstance(value, str) else f"{name} {value:g}"
        for name, value in model.items()
        if value is not None
    )


def name_some(features: list[str]) -> str:
    rest = f" and {len(features) - _NAMED_FEATURES:,} more" * (len(features) > _NAMED_FEATURES)
    return ", ".join(features[:_NAMED_FEATURES]) + rest


def describe_data(data: dict[str, Any]) -> Iterator[str]:
    groups = f" in {count(data['groups'], 'group')}" if data["groups"] else ""
    yield f"{count(data['rows'], 'row')}{groups}, {count(data['features'], 'feature')}."
    classes = [f"'{name}' ({count(size, 'row')})" for name, size in data["classes"].items()]
    if data["event"] is None:
        yield f"Classes of {data['outcome']}: {', '.join(classes)}."
    else:
        yield f"Event: {data['outcome']} = {classes[1]}, against {classes[0]}."


def describe_scheme(search: dict[str, Any]) -> str:
    return {
        "folds": f"{search['folds']} folds x {count(search['repeats'], 'repeat')}",
        "leave-one-out": "leave-one-out",
        "bootstrap": count(search["repeats"], "bootstrap sample"),
    }[search["resampling"]]


def describe_checks(summary: dict[str, Any]) -> Iterator[str]:
    """What the checks that were asked for found."""
    metric = summary["search"]["metric"]
    if summary["nested"]:
        yield f"Nested validation: {metric} {spell_interval(summary['nested'][metric])}."
    if summary["bootstrap"]:
        blend = summary["bootstrap"][metric]
        yield f"Bootstrap: {metric} {blend.point632:.3f} (.632), {blend.point632_plus:.3f} (.632+)."
    if test := summary["permutation"]:
        yield f"Against chance: p = {test.p_value:.3g}, from {len(test.null)} permuted searches."
    for comparison in summary["comparisons"]:
        lead = spell_interval(comparison["difference"][metric], "+")
        yield f"Lead in {metric} of {comparison['first']} over {comparison['second']}: {lead}."


def describe_calibration(summary: dict[str, Any]) -> Iterator[str]:
    calibration = summary["calibration"]
    if calibration["is_flat"]:
        yield "Calibration is flat: held-out scores do not rise with the outcome."
    elif calibration["slope"] is not None:
        yield "Calibration: slope {slope:.2f}, intercept {intercept:+z.2f}.".format(**calibration)


def describe_selection(summary: dict[str, Any]) -> Iterator[str]:
    if features := summary["best"]["features"]:
        yield f"The best selects, on all rows: {name_some(features)}."
    if summary["stability"] and math.isfinite(summary["stability"]["index"]):
        yield f"Stability of that choice, from 0 to 1: {summary['stability']['index']:.2f}."


def describe_external(external: dict[str, Any]) -> Iterator[str]:
    events = "" if external["events"] is None else f" with {count(external['events'], 'event')}"
    yield f"External validation on {count(external['rows'], 'row')}{events}."
    if external["resembles_training"]:
        yield "The classes are as large as in training. If these are those rows, it is optimistic."
    if n_unknown := external["rows_without_outcome"]:
        yield f"It leaves out {count(n_unknown, 'row')} with no outcome."
    for name, ideal in ("slope", 1), ("intercept", 0):
        if interval := external["calibration"][name]:
            yield f"Calibration {name} {spell_interval(interval, digits=2)}; {ideal} is ideal."
