"""`foldwise predict`."""

from pathlib import Path
from typing import Any

import click

from foldwise.cli.options import TABLE_FILE
from foldwise.errors import InputError


@click.command()
@click.argument("run", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("paths", metavar="TABLE...", nargs=-1, required=True, type=TABLE_FILE)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="predictions.csv",
    show_default=True,
    help="The CSV file for the predictions.",
)
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
@click.option("--id", metavar="COLUMN", help="Is copied to the predictions, and joins tables.")
@click.option("--group", metavar="COLUMN", help="Rows that share it are resampled together.")
@click.option(
    "--drop",
    multiple=True,
    metavar="PATTERN",
    help="Columns of a transposed table that are not samples. Repeatable.",
)
@click.option("--transpose", is_flag=True, help="Samples run across a table's columns.")
def predict(run: Path, paths: tuple[Path, ...], out: Path, overwrite: bool, **reading: Any) -> None:
    """Apply the model that a study saved in DIR to new rows.

    Columns are matched by name. If TABLE has the outcome, the model is also validated on it.
    """
    from foldwise.cli import display
    from foldwise.models import load_model
    from foldwise.models.description import list_cautions, state_rule
    from foldwise.report.output import to_csv
    from foldwise.studies import folder
    from foldwise.studies.external import can_validate, validate
    from foldwise.tables import read_like
    from foldwise.tables.wording import count

    if out.exists() and any(map(out.samefile, paths)):
        raise InputError(f"{out} is a table to be read. Choose another --out.")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists. Choose another --out, or use --overwrite.")
    model = load_model(run)
    table = read_like(paths, model.schema, **reading)
    predictions = model.predict(table)
    if table.ids is not None:
        predictions.insert(0, reading["id"] or "id", table.ids, allow_duplicates=True)
    out.parent.mkdir(parents=True, exist_ok=True)
    folder.write(out.parent, {out.name: to_csv(predictions)})

    features = count(table.n_features, "feature")
    click.echo(f"{count(len(predictions), 'row')}, scored by {model.title} on {features}.")
    for note in *table.notes, *list_cautions(model):
        click.echo(f"Note: {note}")
    click.echo(state_rule(model))
    if can_validate(table):
        display.show_external(validate(model, table).describe())
    elif table.labels.max() >= 0:
        click.echo(f"No validation: '{table.outcome}' has only one class here.")
    click.echo(f"\nWrote {out}.")
