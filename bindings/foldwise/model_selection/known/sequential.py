"""Sequential and stepwise selection."""

from foldwise.model_selection.known.entry import Known

STEPS: dict[type, Known] = {}
