"""Fisher ratio, fold change, and the signature classifier."""

from foldwise.model_selection.known.entry import Known
from foldwise_engine.selection.filters import Score

STEPS: dict[type, Known] = {}
LEARNERS: dict[type, Known] = {}
SCORES: dict[object, Score] = {}
