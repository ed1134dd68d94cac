"""`foldwise search` and `foldwise demo`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

_BUNDLED = Path(__file__).parents[1] / "data"
_GRID_OPTIONS = {
    "kernel": ("LIST", "Of rbf, poly and linear.  [default: all three]"),
    "cost": ("LIST", "The SVM's C.  [default: 1,10,100]"),
    "sigma": ("LIST", "RBF widths: gamma is 1/(2 sigma^2).  [default: 0.5,1,2,3,4,5]"),
    "degree": ("LIST", "Of the polynomial (offset + x.z)^degree.  [default: 1,2,3,4]"),
    "offset": ("LIST", "Likewise.  [default: 0,1]"),
    "top": ("LIST", "How many features to keep, by F-score.  [default: 1-10,all]"),
    "scale": ("NAME", "minmax or zscore.  [default: minmax]"),
    "class_weight": ("NAME", "balanced or none.  [default: balanced]"),
}


def _run_options(default_folder: str) -> Callable[[Any], Any]:
    def number(name: str, least: int, default: int | None, text: str) -> Any:
        kind = click.IntRange(least)
        return click.option(
            name, type=kind, default=default, show_default=True, metavar="N", help=text
        )

    options = [
        number("--folds", 2, 10, "Stratified folds."),
        number("--repeats", 1, 1, "Times to redraw the folds."),
        click.option(
            "--metric",
            metavar="NAME",
            help="What ranks the candidates: auc, average_precision, spearman, accuracy, "
            "balanced_accuracy, sensitivity, specificity, precision, f1 or mcc.  "
            "[default: auc; balanced_accuracy for over two classes]",
        ),
        number("--seed", 0, 0, "Decides the folds."),
        click.option("--jobs", type=int, metavar="N", help="Threads.  [default: all cores]"),
        click.option(
            "--out",
            type=click.Path(file_okay=False, path_type=Path),
            default=default_folder,
            show_default=True,
            help="The folder for results.csv and summary.json.",
        ),
        click.option("--overwrite", is_flag=True, help="Replace another run's results there."),
        click.option(
            "--grid",
            "grid_file",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            help="A TOML file that sets any of the options below.",
        ),
        *(
            click.option(f"--{name.replace('_', '-')}", metavar=kind, help=text)
            for name, (kind, text) in _GRID_OPTIONS.items()
        ),
    ]

    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


@click.command()
@click.argument("table", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--outcome", required=True, metavar="COLUMN", help="The column to predict.")
@click.option(
    "--event",
    metavar="LABEL",
    help="The event's label, or a rule such as '>=2'. Needed for two classes other than 0/1 or "
    "true/false.",
)
@click.option("--drop", multiple=True, metavar="COLUMN", help="A column to leave out. Repeatable.")
@_run_options("foldwise-results")
def search(table: Path, outcome: str, event: str | None, drop: tuple[str], **options: Any) -> None:
    """Cross-validate a grid of SVMs on a table.

    TABLE is delimited text with a row for each sample. Gaps are filled, and features are scaled and
    ranked, inside each fold.
    """
    _search(table, outcome, event, drop, **options)


@click.command()
@_run_options("foldwise-demo")
def demo(**options: Any) -> None:
    """Run a search on the bundled hypothyroidism cohort."""
    click.echo(
        "Hypothyroidism after head and neck radiotherapy: clinical and dose-volume data of\n"
        "Tsai et al., Radiother Oncol 189:109911 (2023), under the MIT licence in\n"
        f"{_BUNDLED / 'NOTICE'}. The outcome ignores censoring.\n"
    )
    _search(_BUNDLED / "hypothyroidism.csv.gz", "outcome", None, (), **options)


def _search(
    path: Path,
    outcome: str,
    event: str | None,
    drop: tuple[str, ...],
    *,
    metric: str | None,
    jobs: int | None,
    out: Path,
    overwrite: bool,
    grid_file: Path | None,
    **options: Any,
) -> None:
    import json

    from foldwise.cli import display
    from foldwise.cores import count_jobs
    from foldwise.studies import folder, summary
    from foldwise.studies.grid import read_grid
    from foldwise.studies.search import Search
    from foldwise.tables import read_table
    from foldwise_engine.workers import Threads

    chosen = {name: value for name in _GRID_OPTIONS if (value := options.pop(name)) is not None}
    grid, threads = read_grid(grid_file, chosen), Threads(count_jobs(jobs))
    table = read_table(path, outcome, event=event, drop=drop)
    study = Search(table, grid, metric=_metric_name(metric), **options)
    inputs = summary.describe_inputs(study)
    folder.claim(out, inputs["fingerprint"], overwrite)

    display.show_data(study)
    with display.progress(study.n_fits) as advance:
        result = study.run(threads, advance)
    everything = inputs | summary.describe_result(study, result)
    files = {
        folder.SUMMARY: json.dumps(everything, indent=2) + "\n",
        folder.RESULTS: result.leaderboard.to_csv(index=False),
    }
    folder.write(out, files)
    display.show_result(study, result)
    click.echo(f"Wrote {out / folder.RESULTS} and {out / folder.SUMMARY}.")


def _metric_name(typed: str | None) -> str | None:
    """Accept any letter case, hyphens, and scikit-learn's names."""
    if typed is None:
        return None
    name = typed.lower().replace("-", "_")
    return {"roc_auc": "auc", "matthews_corrcoef": "mcc", "recall": "sensitivity"}.get(name, name)
