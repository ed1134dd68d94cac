"""Classifiers that go by distance."""

from foldwise.model_selection.known.entry import Known

LEARNERS: dict[type, Known] = {}
