"""Recursive feature elimination."""

from foldwise.model_selection.known.entry import Known

STEPS: dict[type, Known] = {}
