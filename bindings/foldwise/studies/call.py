"""Running any study from Python."""

from collections.abc import Callable
from typing import Any

from foldwise.errors import InputError
from foldwise.running import Running
from foldwise.studies.analysis import Analysis, Results
from foldwise.studies.assessment import Protocol
from foldwise.tables import Table


def call_study(
    make_study: Callable[..., Analysis], table: Table, options: dict[str, Any], **own: Any
) -> Results:
    """Run `make_study(table, protocol, executor, **own)`.

    `options` holds fields of `Protocol` and `Running`.
    """
    if not isinstance(table, Table):
        raise InputError(
            f"A study takes the Table of foldwise.read_table, not a {type(table).__name__}."
        )
    of_protocol = {name: options[name] for name in Protocol.__dataclass_fields__ if name in options}
    running = Running(**{name: options[name] for name in options.keys() - of_protocol})
    study = make_study(table, Protocol(**of_protocol), running.executor(), **own)
    with running.resuming(lambda: study.inputs["fingerprint"]) as checkpoint:
        return study.run(checkpoint)
