"""The options that every study shares."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]

TABLE_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def stack(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def choice(*choices: str) -> click.Choice:
    return click.Choice(choices, case_sensitive=False)


def number(name: str, least: int, default: int | None, text: str) -> Decorator:
    kind = click.IntRange(least)
    return click.option(name, type=kind, default=default, show_default=True, metavar="N", help=text)


def protocol_options(resampling: str = "folds", repeats: int = 1, metric: str = "auc") -> Decorator:
    """The fields of `Protocol`. The arguments are a study's defaults, for the help text."""
    return stack(
        click.option(
            "--resampling",
            type=choice("folds", "leave-one-out", "bootstrap"),
            default=resampling,
            show_default=True,
            help="How rows are held out.",
        ),
        number("--folds", 2, 10, "Stratified folds; inner ones too."),
        number(
            "--repeats", 1, None, f"Draws of the folds [{repeats}], or bootstrap samples [200]."
        ),
        click.option("--nested", is_flag=True, help="Also repeat the search in each training set."),
        number("--permutations", 0, 0, "Also test it against this many shufflings of the outcome."),
        click.option(
            "--metric",
            metavar="NAME",
            help="What ranks the candidates: auc, average_precision, spearman, accuracy, "
            "balanced_accuracy, sensitivity, specificity, precision, f1 or mcc.  "
            f"[default: {metric}; balanced_accuracy for over two classes]",
        ),
        number("--seed", 0, 0, "Decides the folds and resamples."),
        click.option(
            "--compare",
            nargs=2,
            multiple=True,
            metavar="A B",
            help="The paired difference of two families, as in kernel=rbf kernel=linear,top=3.",
        ),
    )


def take_protocol(options: dict[str, Any]) -> Any:
    """Remove the options of `protocol_options`, except --compare, and return them as a Protocol."""
    from foldwise.studies.assessment import Protocol

    return Protocol(**{name: options.pop(name) for name in Protocol.__dataclass_fields__})


def running_options(default_folder: str) -> Decorator:
    """What `run_study` takes."""
    return stack(
        click.option(
            "--test",
            type=TABLE_FILE,
            multiple=True,
            metavar="TABLE",
            help="Validate the final model on these rows, read like the study's. Repeat to join.",
        ),
        click.option(
            "--out",
            type=click.Path(file_okay=False, path_type=Path),
            default=default_folder,
            show_default=True,
            help="The folder for the results. The same command resumes a run that stopped there.",
        ),
        click.option("--overwrite", is_flag=True, help="Replace another run's results there."),
        click.option("--no-report", is_flag=True, help="Skip report.html and its figures."),
        click.option("--jobs", type=int, metavar="N", help="Threads.  [default: all cores]"),
        click.option(
            "--memory", metavar="SIZE", help="Such as 4GB.  [default: half the machine's]"
        ),
        click.option("--scheduler", metavar="ADDRESS", help="Run the fits on this Dask cluster."),
        click.option(
            "--backend",
            type=choice("cpu", "cuda"),
            default="cpu",
            show_default=True,
            help="Where the SVMs are solved.",
        ),
    )
