"""The simple models that a search should beat."""

from foldwise_engine.data import Dataset
from foldwise_engine.learners.prevalence import Prevalence
from foldwise_engine.plan import Candidate


def make_baselines(data: Dataset) -> dict[str, Candidate]:
    return {"prevalence": Candidate((), Prevalence())}
