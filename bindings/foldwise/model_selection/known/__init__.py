"""The estimators that the engine can stand in for, one module for each family."""

from foldwise.model_selection.known import (
    bayes,
    discrete,
    elimination,
    filters,
    logistic,
    neighbours,
    preprocessing,
    sequential,
    signature,
    svm,
    trees,
)

_STEP_FAMILIES = preprocessing, filters, discrete, elimination, sequential, signature
_LEARNER_FAMILIES = svm, neighbours, signature, logistic, bayes, trees, elimination

STEPS = {kind: known for family in _STEP_FAMILIES for kind, known in family.STEPS.items()}
LEARNERS = {kind: known for family in _LEARNER_FAMILIES for kind, known in family.LEARNERS.items()}
