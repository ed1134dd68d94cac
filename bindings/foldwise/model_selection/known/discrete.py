"""Selectors that work on discretised features."""

from foldwise.model_selection.known.entry import Known
from foldwise_engine.selection.filters import Score

STEPS: dict[type, Known] = {}
SCORES: dict[object, Score] = {}
