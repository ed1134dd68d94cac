"""Refuse a file that cannot fit, before the system ends the process for trying."""

from foldwise.errors import InputError


def require_room(source: object, n_bytes: float) -> None:
    from foldwise_engine.memory import machine_bytes

    if n_bytes > (limit := machine_bytes()):
        raise InputError(
            f"{source} would take about {n_bytes / 1e9:,.1f} GB to read, and this machine has "
            f"{limit / 1e9:,.1f} GB. Save a file with only the rows and columns that you need, or "
            "use a machine with more memory."
        )
