"""What a search shows in the terminal."""

import math
from collections.abc import Iterator
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.table import Table

from foldwise.studies.assessment import Assessment
from foldwise.tables.wording import count

_LEADERS = 10
_NAMED_FEATURES = 10
_SHOWN = ("auc", "mcc", "balanced_accuracy", "sensitivity", "specificity", "accuracy", "brier")
_BASELINES = {
    "prevalence": "always guessing the commonest class",
    "logistic": "logistic regression",
}


def show_inputs(inputs: dict[str, Any]) -> None:
    data, search = inputs["data"], inputs["search"]
    groups = f" in {count(data['groups'], 'group')}" if data["groups"] else ""
    click.echo(f"{count(data['rows'], 'row')}{groups}, {count(data['features'], 'feature')}.")
    classes = [f"'{name}' ({count(size, 'row')})" for name, size in data["classes"].items()]
    if data["event"] is None:
        click.echo(f"Classes of {data['outcome']}: {', '.join(classes)}.")
    else:
        click.echo(f"Event: {data['outcome']} = {classes[1]}, against {classes[0]}.")
    for note in data["notes"]:
        click.echo(f"Note: {note}")
    scheme = {
        "folds": f"{search['folds']} folds x {count(search['repeats'], 'repeat')}",
        "leave-one-out": "leave-one-out",
        "bootstrap": count(search["repeats"], "bootstrap sample"),
    }[search["resampling"]]
    click.echo(
        f"{count(search['candidates'], 'candidate')}, {scheme}: {search['fits']:,} fits in all."
    )


def _describe(settings: dict[str, Any]) -> str:
    """Such as 'rbf, sigma 2, cost 10'."""
    return ", ".join(
        value if isinstance(value, str) else f"{name} {value:g}" for name, value in settings.items()
    )


def show_leaders(result: Assessment) -> None:
    board = result.leaderboard
    wanted = result.protocol.metric, "auc", "mcc", "accuracy"
    metrics = [str(name) for name in dict.fromkeys(wanted) if name in result.naive][:3]
    leaders = Table("rank", "features", "model", *metrics, box=box.SIMPLE_HEAD, padding=0)
    for index, row in board.head(_LEADERS).iterrows():
        model = dict(result.settings[index])
        features = " ".join(str(model.pop(key)) for key in ("selector", "top") if key in model)
        if "kernel" in model:
            del model["model"]
        rank = f"{row['rank']}{'' if row['converged'] else '*'}"
        leaders.add_row(rank, features, _describe(model), *(f"{row[name]:.3f}" for name in metrics))
    Console().print(leaders)
    if n_unconverged := int((~board["converged"]).sum()):
        click.echo(
            f"* {count(n_unconverged, 'candidate')} failed or did not converge on some split, and "
            f"rank last. {' '.join(result.failures)}"
        )


def _interval(interval: Any, sign: str = "") -> str:
    return "{0:{3}.3f} ({1:{3}.3f} to {2:{3}.3f})".format(*interval, sign)


def _remarks(summary: dict[str, Any]) -> Iterator[str]:
    metric = summary["search"]["metric"]
    if summary["nested"]:
        yield f"Nested validation: {metric} {_interval(summary['nested'][metric])}."
    if summary["bootstrap"]:
        blend = summary["bootstrap"][metric]
        yield f"Bootstrap: {metric} {blend.point632:.3f} (.632), {blend.point632_plus:.3f} (.632+)."
    if test := summary["permutation"]:
        yield f"Against chance: p = {test.p_value:.3g}, from {len(test.null)} permuted searches."
    for name, baseline in summary["baselines"].items():
        yield f"Lead in {metric} over {_BASELINES[name]}: {_interval(baseline['lead'], '+')}."
    for comparison in summary["comparisons"]:
        lead = _interval(comparison["difference"][metric], "+")
        yield f"Lead in {metric} of {comparison['first']} over {comparison['second']}: {lead}."
    calibration = summary["calibration"]
    if calibration["is_flat"]:
        yield "Calibration is flat: held-out scores do not rise with the outcome."
    elif calibration["slope"] is not None:
        yield "Calibration: slope {slope:.2f}, intercept {intercept:+.2f}.".format(**calibration)
    if features := summary["best"]["features"]:
        rest = f" and {len(features) - _NAMED_FEATURES:,} more" * (len(features) > _NAMED_FEATURES)
        yield f"The best selects, on all rows: {', '.join(features[:_NAMED_FEATURES])}{rest}."
    if summary["stability"] and math.isfinite(summary["stability"]["index"]):
        yield f"Stability of that choice, from 0 to 1: {summary['stability']['index']:.2f}."


def show_summary(summary: dict[str, Any]) -> None:
    metric, estimate = summary["search"]["metric"], summary["estimate"]
    naive = summary["best"]["optimistic"]
    click.secho(f"Expected on new rows: {metric} {_interval(estimate[metric])}", bold=True)
    table = Table("", "corrected (95% interval)", "naive best (optimistic)", box=box.SIMPLE_HEAD)
    for name in filter(estimate.__contains__, dict.fromkeys([metric, *_SHOWN])):
        table.add_row(
            name, _interval(estimate[name]), f"{naive[name]:.3f}" if name in naive else ""
        )
    Console().print(table)
    for remark in _remarks(summary):
        click.echo(remark)
