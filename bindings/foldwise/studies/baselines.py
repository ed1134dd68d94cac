"""The simple models that a search should beat."""

from foldwise.studies.candidates import preparation
from foldwise_engine.data import Dataset
from foldwise_engine.learners.logistic.batch import Logistic
from foldwise_engine.learners.prevalence import Prevalence
from foldwise_engine.plan import Candidate


def make_baselines(data: Dataset) -> dict[str, Candidate]:
    baselines = {"prevalence": Candidate((), Prevalence())}
    if data.values.shape[1] and data.levels is None:
        # With no penalty at all, a wide table would have no finite fit.
        logistic = Logistic(C=1.0, class_weight="balanced")
        baselines["logistic"] = Candidate(preparation("zscore"), logistic)
    return baselines
