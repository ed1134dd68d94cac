"""`foldwise dvh`: dose-volume histograms in, a table of features out."""

from pathlib import Path
from typing import Any

import click

from foldwise.cli.notes import warnings_as_notes
from foldwise.cli.options import choice
from foldwise.errors import InputError

POSITIVE = click.FloatRange(min=0, min_open=True)
OUTPUT = click.Path(dir_okay=False, path_type=Path)
PLOT_SUFFIXES = (".pdf", ".png", ".svg")


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--out", required=True, type=OUTPUT, help="The CSV file to write.")
@click.option(
    "--structure", "structures", multiple=True, metavar="NAME",
    help="A structure to keep. Repeat it for more. Default: all.",
)  # fmt: skip
@click.option(
    "--alias", "aliases", multiple=True, metavar="SPELLING=NAME",
    help="Read another spelling as this structure, such as Lungs=Lung. Repeatable.",
)  # fmt: skip
@click.option(
    "--metric", "metrics", multiple=True, metavar="NAMES",
    help="Such as 'mean,V20,D2cc,gEUD(-10)'. Default: the V, D, MOH and MOC series, three gEUDs, "
    "mean, min and max.",
)  # fmt: skip
@click.option("--convert", type=choice("EQD2", "BED"), help="Convert every bin's dose first.")
@click.option("--fractions", type=click.IntRange(min=1), help="Their number, for --convert.")
@click.option("--alpha-beta", type=POSITIVE, metavar="GY", help="The ratio, for --convert.")
@click.option("--form", type=choice("cumulative", "differential"), help="If a file does not say.")
@click.option("--dose-unit", type=choice("Gy", "cGy", "%"), help="If a file does not say.")
@click.option("--volume-unit", type=choice("cc", "%", "relative"), help="If a file does not say.")
@click.option(
    "--prescription", type=POSITIVE, metavar="GY",
    help="The dose that 100% stands for, if a file does not say.",
)  # fmt: skip
@click.option("--file-ids", is_flag=True, help="Use file names as patient IDs.")
@click.option("--plot", type=OUTPUT, help="Draw the curves in a .png, .pdf or .svg file.")
@click.option("--overwrite", is_flag=True, help="Replace output files that exist.")
def dvh(
    paths: tuple[Path, ...],
    out: Path,
    aliases: tuple[str, ...],
    metrics: tuple[str, ...],
    convert: str | None,
    fractions: int | None,
    alpha_beta: float | None,
    plot: Path | None,
    overwrite: bool,
    **reading: Any,
) -> None:
    """Write one row of dose-volume features for each patient.

    PATHS are Eclipse exports, DICOM RT Dose files, tables of curves, DREES databases, or
    folders of them. Doses come out in Gy, and volumes in % unless a metric's name says cc.
    """
    import pandas as pd

    from foldwise.dose import DVH, dvh_features, read_cohort
    from foldwise.dose.cohort import find_files
    from foldwise.dose.formats.drees import is_drees, read_drees_variables
    from foldwise.dose.metrics import parse_metric
    from foldwise.tables.wording import as_text, count

    # Reading can take a while, so everything else is checked before it.
    if len({convert is None, fractions is None, alpha_beta is None}) > 1:
        raise click.UsageError("--convert, --fractions and --alpha-beta go together.")
    names = [name.strip() for option in metrics for name in option.split(",")]
    for name in names:
        parse_metric(name)
    outputs = _checked_outputs(paths, out, plot, overwrite)

    with warnings_as_notes():
        files = [file for file in find_files(paths) if file.resolve() not in outputs]
        cohort = read_cohort(files, aliases=dict(map(_alias, aliases)), **reading)
        if fractions and alpha_beta:
            conversion = DVH.bed if convert == "BED" else DVH.eqd2
            cohort = {
                patient: {name: conversion(d, fractions, alpha_beta) for name, d in dvhs.items()}
                for patient, dvhs in cohort.items()
            }
        table = dvh_features(cohort, names)
        if databases := [read_drees_variables(file) for file in files if is_drees(file)]:
            table = table.join(pd.concat(databases), rsuffix="_drees")
        if plot:
            from foldwise.dose.plot import plot_cohort

            plot_cohort(cohort).savefig(plot, dpi=150)

    table = table.rename(index=as_text, columns=as_text)
    table.to_csv(out, float_format="%.10g", encoding="utf-8-sig")
    click.echo(
        f"Wrote {count(len(table), 'patient')} and {count(table.shape[1], 'column')} to {out}."
    )


def _alias(option: str) -> tuple[str, str]:
    spelling, _, name = map(str.strip, option.rpartition("="))
    if not (spelling and name):
        raise click.UsageError(f"--alias '{option}' must look like Lungs=Lung.")
    return spelling, name


def _checked_outputs(
    paths: tuple[Path, ...], out: Path, plot: Path | None, overwrite: bool
) -> set[Path]:
    if out.suffix.lower() != ".csv":
        raise InputError(f"--out {out} must end in .csv.")
    if plot and plot.suffix.lower() not in PLOT_SUFFIXES:
        raise InputError(f"--plot {plot} must end in one of {', '.join(PLOT_SUFFIXES)}.")
    outputs = [out, plot] if plot else [out]
    for output in outputs:
        if not output.parent.is_dir():
            raise InputError(f"The folder {output.parent} does not exist.")
        if output.exists() and any(map(output.samefile, paths)):
            raise InputError(f"{output} is also an input. Choose another name.")
        if output.exists() and not overwrite:
            raise InputError(f"{output} exists. Choose another name, or use --overwrite.")
    return {output.resolve() for output in outputs}
