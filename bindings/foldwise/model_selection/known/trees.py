"""Trees and forests."""

from foldwise.model_selection.known.entry import Known

LEARNERS: dict[type, Known] = {}
