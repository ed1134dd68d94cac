"""`foldwise demo`."""

from pathlib import Path
from typing import Any

import click

from foldwise.cli.compare import compare_options, run_comparison

_BUNDLED = Path(__file__).parents[1] / "data"
_REPEATS = 2
_CODED_DIFFERENTLY = ("Induction", "Concurrent", "Adjuvant")


@click.command()
@compare_options("foldwise-demo", _REPEATS)
def demo(**options: Any) -> None:
    """Run compare on a bundled cohort, and validate on its external cohort."""
    click.echo(
        "Hypothyroidism after head and neck radiotherapy: clinical and dose-volume data of\n"
        "Tsai et al., Radiother Oncol 189:109911 (2023), under the MIT licence in\n"
        f"{_BUNDLED / 'NOTICE'}. The outcome ignores censoring.\n"
        "The three chemotherapy columns are left out: they look like drug amounts in the\n"
        "training cohort, and are 0/1 in the external one.\n"
    )
    training = _BUNDLED / "hypothyroidism.csv.gz"
    reading = {"paths": training, "outcome": "outcome", "drop": _CODED_DIFFERENTLY}
    options["test"] = options["test"] or [_BUNDLED / "hypothyroidism_external.csv.gz"]
    run_comparison(reading, _REPEATS, options)
