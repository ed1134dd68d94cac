"""The parts of a report that are argument: the answer, its limits, and the methods."""

import platform
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from foldwise.report.wording import BASELINES, METRICS, describe_scheme, spell_interval
from foldwise.studies.analysis import Results
from foldwise.tables.wording import count
from foldwise_engine.procedures.correction import N_RESAMPLES
from foldwise_engine.procedures.intervals import Interval

_RIVALS = BASELINES | {"logistic": "ridge logistic regression on all the features"}
_FEW_EVENTS = 100  # The usual minimum for validating a risk model.
_EVENTS_PER_FEATURE = 10


def _chance(summary: dict[str, Any]) -> tuple[str, float]:
    """A metric with a known value for guessing, which is the search's own if possible."""
    n_classes, metric = len(summary["data"]["classes"]), summary["search"]["metric"]
    levels = {"auc": 0.5, "balanced_accuracy": 1 / n_classes, "mcc": 0.0, "spearman": 0.0}
    if metric not in levels:
        metric = "auc" if n_classes == 2 else "balanced_accuracy"
    return metric, levels[metric]


def _figure(metric: str, interval: Interval) -> str:
    value, low, high = interval
    return f"{METRICS[metric]} {value:z.2f} (95% interval {low:z.2f} to {high:z.2f})"


def _against_chance(interval: Interval, chance: float) -> str:
    guessing = f"{chance:.2g}, which guessing would score"
    if interval.low > chance or interval.high < chance:
        return f"That whole interval is {'above' if interval.low > chance else 'below'} {guessing}."
    return f"That interval includes {guessing}, so the result may be chance."


def write_headline(summary: dict[str, Any]) -> str:
    metric, chance = _chance(summary)
    outcome, external = f"“{summary['data']['outcome']}”", summary["external"]
    if not summary["estimate"][metric].low > chance:
        return f"Resampling does not show that the model predicts {outcome} better than chance."
    claim = f"The model predicts {outcome} better than chance"
    if external and not external["estimate"][metric].low > chance:
        return f"{claim} in these data, but the external cohort does not confirm it."
    if (test := summary["permutation"]) and test.p_value > 0.05:
        return f"{claim} by its interval, but the permutation test does not confirm it."
    if any(baseline["lead"].high < 0 for baseline in summary["baselines"].values()):
        return f"{claim}, but a simple baseline does better."
    return f"{claim}."


def write_answer(summary: dict[str, Any]) -> Iterator[str]:
    (yardstick, chance), metric = _chance(summary), summary["search"]["metric"]
    estimate, n_candidates = summary["estimate"], summary["search"]["candidates"]
    figures = (_figure(name, estimate[name]) for name in dict.fromkeys([metric, yardstick]))
    sentences = [
        f"On new rows like these, expect {' and '.join(figures)}.",
        _against_chance(estimate[yardstick], chance),
    ]
    if "auc" in estimate:
        meaning = "how often a row with the event is ranked above a row without it"
        auc = "" if yardstick == "auc" else f", is {spell_interval(estimate['auc'], digits=2)}"
        sentences.append(f"The AUC, {meaning}{auc}." if auc else f"The AUC is {meaning}.")
    if n_candidates > 1:
        sentences.append(
            f"The estimate allows for picking the best of {n_candidates:,} candidates; without "
            f"that, the winner's {METRICS[metric]} is {summary['best']['optimistic'][metric]:.2f}."
        )
    if summary["calibration"]["is_flat"]:
        sentences.append("Its held-out scores are too weak to give probabilities.")
    yield " ".join(sentences)
    for name, baseline in summary["baselines"].items():
        lead, verdict = baseline["lead"], "is not shown to beat"
        if lead.low > 0 or lead.high < 0:
            verdict = "beats" if lead.low > 0 else "does worse than"
        yield (
            f"It {verdict} {_RIVALS[name]}, whose {METRICS[metric]} is "
            f"{baseline[metric].value:.2f}: the difference is {spell_interval(lead, '+')}."
        )
    if external := summary["external"]:
        found = external["estimate"][yardstick]
        yield (
            f"On {count(external['rows'], 'external row')}, the frozen model has "
            f"{_figure(yardstick, found)}. {_against_chance(found, chance)}"
        )


def write_limits(results: Results) -> Iterator[str]:
    summary = results.summary
    data, external = summary["data"], summary["external"]
    yield (
        "The outcome is taken as known for every row. If it needs time to appear, short follow-up "
        "(censoring) makes risks too low, and a survival model is the proper tool."
    )
    rarest, n_used = min(data["classes"].values()), len(results.model.schema.features)
    if rarest < _FEW_EVENTS:
        yield (
            f"Few events: the rarest class has {count(rarest, 'row')}, where about {_FEW_EVENTS} "
            "are advised. Quote the intervals, and read the curves as rough."
        )
    if rarest < _EVENTS_PER_FEATURE * data["features"]:
        yield (
            f"The rarest class has under {_EVENTS_PER_FEATURE} rows for each feature offered "
            f"({rarest:,} for {data['features']:,}; the final model uses {n_used:,}). Another "
            "sample may well favour other features."
        )
    if not external:
        yield (
            "There is no external validation. Resampling cannot show how the model does in "
            "another centre or period."
        )
    elif (fewest := min(external["classes"].values())) < _FEW_EVENTS:
        yield f"The external cohort's rarest class has only {count(fewest, 'row')}."
    if data["groups"] is None:
        yield "Rows are taken as independent. If a patient has several, give --group."
    yield "No resampling can detect a feature that would be unknown when the prediction is needed."
    if n_unconverged := summary["unconverged_candidates"]:
        fate = "could not win" if summary["best"]["converged"] else "one of them won"
        yield f"{count(n_unconverged, 'candidate')} failed or did not converge, and {fate}."


def write_methods(summary: dict[str, Any], own: str) -> str:
    """With a study's own sentences among the common ones."""
    data, search = summary["data"], summary["search"]
    unit = "rows" if data["groups"] is None else "groups"
    n_candidates = search["candidates"]
    judged = f"ranked {n_candidates:,} candidates" if n_candidates > 1 else "judged the model"
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "numba"))
    sentences = [
        f"We modelled {data['outcome']} from {count(data['features'], 'feature')} in "
        f"{count(data['rows'], 'row')}.",
        own,
        f"We {judged} by held-out {METRICS[search['metric']]} ({describe_scheme(search)}).",
        data["groups"] and "Rows of one group were never separated.",
        "Imputation, scaling and feature selection, where used, were learned from each training "
        "set alone.",
        f"The 95% intervals came from {N_RESAMPLES} bootstrap resamples of {unit}, widened to "
        "allow for the overlap of training sets.",
        n_candidates > 1
        and "The same resamples corrected performance for the choice among candidates (bootstrap "
        "bias correction, after Tsamardinos et al., 2018).",
        search["nested"] and "The whole search was also nested inside each training set.",
        search["permutations"]
        and f"It was repeated on {count(search['permutations'], 'permutation')} of the outcome.",
        "Scores became probabilities by Platt scaling of held-out scores, which was cross-fitted "
        "to judge calibration. The final model was refitted on all rows.",
        summary["external"]
        and f"It was then frozen and applied to {count(summary['external']['rows'], 'new row')}.",
        f"We used foldwise {summary['foldwise_version']} (Python {platform.python_version()}, "
        f"{libraries}), with seed {search['seed']}.",
    ]
    return " ".join(filter(None, sentences))
