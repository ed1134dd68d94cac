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
        click.option(
            "--resampling",
            type=click.Choice(["folds", "leave-one-out", "bootstrap"], case_sensitive=False),
            default="folds",
            help="How rows are held out.  [default: folds]",
        ),
        number("--folds", 2, 10, "Stratified folds; inner ones too."),
        number(
            "--repeats", 1, None, "Draws of the folds [default: 1], or bootstrap samples [200]."
        ),
        click.option("--nested", is_flag=True, help="Also repeat the search in each training set."),
        number("--permutations", 0, 0, "Also test it against this many shufflings of the outcome."),
        click.option(
            "--compare",
            nargs=2,
            multiple=True,
            metavar="A B",
            help="The paired difference of two families, as in kernel=rbf kernel=linear,top=3.",
        ),
        click.option(
            "--metric",
            metavar="NAME",
            help="What ranks the candidates: auc, average_precision, spearman, accuracy, "
            "balanced_accuracy, sensitivity, specificity, precision, f1 or mcc.  "
            "[default: auc; balanced_accuracy for over two classes]",
        ),
        number("--seed", 0, 0, "Decides the folds and resamples."),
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
@click.option("--group", metavar="COLUMN", help="Rows that share its value are never separated.")
@_run_options("foldwise-results")
def search(table: Path, **options: Any) -> None:
    """Search a grid of models on a table, and estimate how good the best is.

    TABLE is delimited text with a row for each sample. Gaps are filled, and features are scaled and
    ranked, inside each fold.
    """
    reading = {name: options.pop(name) for name in ("outcome", "event", "drop", "group")}
    _search(table, reading, **options)


@click.command()
@_run_options("foldwise-demo")
def demo(**options: Any) -> None:
    """Run a search on the bundled hypothyroidism cohort."""
    click.echo(
        "Hypothyroidism after head and neck radiotherapy: clinical and dose-volume data of\n"
        "Tsai et al., Radiother Oncol 189:109911 (2023), under the MIT licence in\n"
        f"{_BUNDLED / 'NOTICE'}. The outcome ignores censoring.\n"
    )
    _search(_BUNDLED / "hypothyroidism.csv.gz", {"outcome": "outcome"}, **options)


def _search(
    path: Path,
    reading: dict[str, Any],
    *,
    compare: tuple[tuple[str, str], ...],
    jobs: int | None,
    out: Path,
    overwrite: bool,
    grid_file: Path | None,
    **options: Any,
) -> None:
    from foldwise.cli import display, progress
    from foldwise.cores import count_jobs
    from foldwise.studies import folder
    from foldwise.studies.assessment import Protocol
    from foldwise.studies.grid import read_grid
    from foldwise.studies.search import Search
    from foldwise.studies.summary import to_json
    from foldwise.tables import read_table
    from foldwise_engine.workers import Threads

    chosen = {name: value for name in _GRID_OPTIONS if (value := options.pop(name)) is not None}
    grid, threads = read_grid(grid_file, chosen), Threads(count_jobs(jobs))
    study = Search(read_table(path, **reading), grid, Protocol(**options), compare, threads)
    folder.claim(out, study.inputs["fingerprint"], overwrite)

    display.show_inputs(study.inputs)
    with progress.track(study.experiment.n_fits) as advance:
        result, summary = study.run(advance)
    board = result.leaderboard
    folder.write(out, {folder.SUMMARY: to_json(summary), folder.RESULTS: board.to_csv(index=False)})
    display.show_leaders(result)
    display.show_summary(summary)
    click.echo(f"\nWrote {out / folder.RESULTS} and {out / folder.SUMMARY}.")
