"""Counts, lists and names, as messages and files spell them."""

import re
from collections.abc import Sequence

MAX_LISTED = 8


def count(n: int, noun: str) -> str:
    """Spell '1 row' or '3 rows'."""
    return f"{n} {noun}{'' if n == 1 else 's'}"


def listing(items: Sequence[str], most: int = MAX_LISTED) -> str:
    """Quote the first few items, so that a wide table never floods the screen."""
    shown = ", ".join(f"'{item}'" for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"


def as_text(label: str) -> str:
    """Keep a spreadsheet from running a name such as '-PTV' in a CSV file as a formula."""
    return re.sub(r"^(?=\s*[=+\-@])", "'", label)
