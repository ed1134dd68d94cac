"""Counts and lists, as messages and notes spell them."""

from collections.abc import Sequence

MAX_LISTED = 8


def count(n: int, noun: str) -> str:
    """Spell '1 row' or '3 rows'."""
    return f"{n} {noun}{'' if n == 1 else 's'}"


def listing(items: Sequence[str]) -> str:
    """Quote the first few items, so that a wide table never floods the screen."""
    shown = ", ".join(f"'{item}'" for item in items[:MAX_LISTED])
    return shown if len(items) <= MAX_LISTED else f"{shown} and {len(items) - MAX_LISTED} more"
