"""What a search shows in the terminal."""

from typing import Any

import click
from rich import box
from rich.console import Console
from rich.table import Table

from foldwise.report import wording
from foldwise.report.wording import spell_interval
from foldwise.studies.analysis import Results
from foldwise.studies.assessment import Assessment
from foldwise.tables.wording import count

_LEADERS = 10
_LONGEST_FORMULA = 1000  # Characters.
_SHOWN = ("auc", "mcc", "balanced_accuracy", "sensitivity", "specificity", "accuracy", "brier")


def show_inputs(inputs: dict[str, Any]) -> None:
    data, search = inputs["data"], inputs["search"]
    click.echo("\n".join(wording.describe_data(data)))
    for note in data["notes"]:
        click.echo(f"Note: {note}")
    scheme = wording.describe_scheme(search)
    click.echo(
        f"{count(search['candidates'], 'candidate')}, {scheme}: {search['fits']:,} fits in all."
    )


def show_leaders(result: Assessment) -> None:
    board = result.leaderboard
    wanted = result.protocol.metric, "auc", "mcc", "accuracy"
    metrics = [str(name) for name in dict.fromkeys(wanted) if name in result.naive][:3]
    leaders = Table("rank", "features", "model", *metrics, box=box.SIMPLE_HEAD, padding=0)
    for index, row in board.head(_LEADERS).iterrows():
        features, model = wording.split_settings(result.settings[index])
        rank = f"{row['rank']}{'' if row['converged'] else '*'}"
        leaders.add_row(rank, features, model, *(f"{row[name]:.3f}" for name in metrics))
    Console().print(leaders)
    if n_unconverged := int((~board["converged"]).sum()):
        click.echo(
            f"* {count(n_unconverged, 'candidate')} failed or did not converge on some split, and "
            f"rank last. {' '.join(result.failures)}"
        )


def show_summary(summary: dict[str, Any]) -> None:
    metric, estimate = summary["search"]["metric"], summary["estimate"]
    naive = summary["best"]["optimistic"]
    click.secho(f"Expected on new rows: {metric} {spell_interval(estimate[metric])}", bold=True)
    table = Table("", "corrected (95% interval)", "naive best (optimistic)", box=box.SIMPLE_HEAD)
    for name in filter(estimate.__contains__, dict.fromkeys([metric, *_SHOWN])):
        table.add_row(
            name, spell_interval(estimate[name]), f"{naive[name]:.3f}" if name in naive else ""
        )
    Console().print(table)
    leads = (
        f"Lead in {metric} over {wording.BASELINES[name]}: {spell_interval(rival['lead'], '+')}."
        for name, rival in summary["baselines"].items()
    )
    for remark in (
        *wording.describe_checks(summary),
        *leads,
        *wording.describe_calibration(summary),
        *wording.describe_selection(summary),
    ):
        click.echo(remark)


def show_model(results: Results) -> None:
    model = results.summary["model"]
    click.echo(
        f"\nSaved model: {results.model.title} on {count(len(model['features']), 'feature')}."
    )
    if formula := "\n".join(f"  {line}" for line in model["formula"] or ()):
        click.echo(formula if len(formula) <= _LONGEST_FORMULA else "Its formula is in model.json.")
    for caution in model["cautions"]:
        click.echo(caution)


def show_external(external: dict[str, Any]) -> None:
    heading, *remarks = wording.describe_external(external)
    click.secho(f"\n{heading}", bold=True)
    table = Table("", "external (95% interval)", box=box.SIMPLE_HEAD)
    for name in filter(external["estimate"].__contains__, _SHOWN):
        table.add_row(name, spell_interval(external["estimate"][name]))
    Console().print(table)
    for remark in remarks:
        click.echo(remark)
