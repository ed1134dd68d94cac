"""`foldwise stepwise`."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from foldwise.cli.dvh import POSITIVE
from foldwise.cli.notes import warnings_as_notes
from foldwise.cli.options import (
    choice,
    number,
    protocol_options,
    running_options,
    stack,
    take_protocol,
)
from foldwise.cli.reading import reading_options
from foldwise.errors import InputError

_SILENT = "If a DVH file does not say."
_DECLARED = ("form", "dose_unit", "volume_unit", "prescription")

_study_options = stack(
    click.option(
        "--order",
        metavar="N|aic|bic",
        help="The number of variables, or the criterion that picks it in each training set.  "
        "[default: the best held-out metric]",
    ),
    number("--max-order", 1, None, "The highest order to try.  [default: 10, or half the events]"),
    click.option(
        "--entry",
        type=choice("wald", "lr"),
        default="wald",
        show_default=True,
        help="Variables enter by Wald's statistic, or by likelihood ratio.",
    ),
    click.option("--firth", is_flag=True, help="Keep the formula finite under separation."),
    number("--bootstraps", 1, None, "For model frequency.  [default: 5 a row; fewer if large]"),
    click.option("--as-published", is_flag=True, help="Also run the paper's optimistic protocol."),
)
_dose_options = stack(
    click.option(
        "--dvh",
        multiple=True,
        type=click.Path(exists=True, path_type=Path),
        help="DVH files or folders, matched to rows by --id. Adds the dose models. Repeatable.",
    ),
    click.option("--structure", metavar="NAME", help="Whose DVH they use, if there are several."),
    click.option(
        "--endpoint",
        type=choice("failure", "control", "complication"),
        help="What the event is: a tumour's failure or control, or a complication.",
    ),
    number("--fractions", 1, None, "With --alpha-beta, converts the DVHs to EQD2."),
    click.option("--alpha-beta", type=POSITIVE, metavar="GY", help="The ratio, for --fractions."),
    click.option("--form", type=choice("cumulative", "differential"), help=_SILENT),
    click.option("--dose-unit", type=choice("Gy", "cGy", "%"), help=_SILENT),
    click.option("--volume-unit", type=choice("cc", "%", "relative"), help=_SILENT),
    click.option("--prescription", type=POSITIVE, metavar="GY", help=_SILENT),
    click.option("--file-ids", is_flag=True, help="Use the DVH files' names as patient IDs."),
)


@click.command()
@reading_options
@_study_options
@protocol_options("leave-one-out", metric="spearman")
@running_options("foldwise-stepwise")
@_dose_options
def stepwise(reading: dict[str, Any], compare: Any, **options: Any) -> None:
    """Build a small logistic formula, as El Naqa et al. (2010) do.

    Forward selection is repeated in every training set, and the formula is compared
    with an SVM on its variables. A large table gets folds in place of leave-one-out,
    unless --resampling is given.
    """
    from foldwise.cli.run import run_study
    from foldwise.studies.stepwise.options import Options
    from foldwise.studies.stepwise.study import StepwiseStudy
    from foldwise.tables import read_table

    protocol = take_protocol(options)
    source = click.get_current_context().get_parameter_source("resampling")
    resampling = None if source is ParameterSource.DEFAULT else protocol.resampling
    if order := options["order"]:
        options["order"] = int(order) if order.isdecimal() else order.lower()
    own = Options(**{name: options.pop(name) for name in Options.__dataclass_fields__})
    names = "dvh", "structure", "fractions", "alpha_beta", "file_ids", *_DECLARED
    dose = {name: options.pop(name) for name in names}
    if (dose["fractions"] is None) != (dose["alpha_beta"] is None):
        raise click.UsageError("--fractions and --alpha-beta go together.")
    if not dose["dvh"] and (unused := [name for name in names if dose[name]]):
        raise click.UsageError(f"--{unused[0].replace('_', '-')} needs --dvh.")

    def make_study(executor: Any) -> StepwiseStudy:
        table, dvhs = read_table(**reading), _read_dvhs(**dose) if dose["dvh"] else None
        return StepwiseStudy(table, protocol, executor, own, resampling, dvhs, compare)

    run_study(make_study, **options)


def _read_dvhs(
    dvh: Any, structure: str | None, fractions: int | None, alpha_beta: float | None, **reading: Any
) -> dict[str, Any]:
    """One structure's DVH for each patient who has it."""
    from foldwise.dose import read_cohort
    from foldwise.tables.wording import listing

    with warnings_as_notes():
        cohort = read_cohort(dvh, structures=structure, **reading)
    name, *others = sorted({name for dvhs in cohort.values() for name in dvhs})
    if others:
        raise InputError(f"The DVHs are of {listing([name, *others])}. Pick one with --structure.")
    found = {patient: dvhs[name] for patient, dvhs in cohort.items() if dvhs}
    if fractions and alpha_beta:
        return {patient: each.eqd2(fractions, alpha_beta) for patient, each in found.items()}
    return found
