"""Naive Bayes."""

from foldwise.model_selection.known.entry import Known

LEARNERS: dict[type, Known] = {}
