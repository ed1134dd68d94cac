"""A model in words, for the terminal, the report and the JSON files."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from foldwise.models.model import Model
from foldwise.tables.wording import count


def _linear(intercept: float, slopes: Any, names: list[str]) -> str:
    terms = (
        f" {'-' if slope < 0 else '+'} {abs(slope):.7g} * {name}"
        for slope, name in zip(slopes, names, strict=True)
        if slope
    )
    return f"{intercept:.7g}{''.join(terms)}"


def write_formula(model: Model) -> list[str] | None:
    """A logistic model in the table's own units: its fitted score, then the calibration of that."""
    if model.kind != "logistic":
        return None
    arrays, (slope, offsets), classes = model.arrays, model.calibrator, model.schema.classes
    slopes = arrays["coefficients"] * arrays["scale"]
    intercepts = arrays["intercepts"] - (slopes * arrays["shift"]).sum(axis=1)
    names = [name if name.isidentifier() else f"[{name}]" for name in model.schema.names]
    scores = [_linear(*output, names) for output in zip(intercepts, slopes, strict=True)]
    if len(classes) == 2:
        logit = _linear(np.diff(offsets)[0], [slope], ["score"])
        return [f"score = {scores[0]}", f"probability = 1 / (1 + exp(-({logit})))"]
    lines = [f"score({name}) = {score}" for name, score in zip(classes, scores, strict=True)]
    return lines + [
        f"probability({name}) is in proportion to exp({_linear(at, [slope], [f'score({name})'])})"
        for name, at in zip(classes, offsets, strict=True)
    ]


def state_rule(model: Model) -> str:
    if model.threshold is None:
        return "The predicted class is the one with the highest probability."
    return (
        f"'{model.schema.classes[1]}' is predicted where its probability is above "
        f"{model.threshold:.4g}, its share of the training rows."
    )


def list_cautions(model: Model) -> Iterator[str]:
    if model.rows_held:
        yield (
            f"The saved model holds {count(model.rows_held, 'training row')}, with their outcomes "
            "and their values of its features. Share it only as you would share the data."
        )
    if not model.converged:
        yield (
            "The final fit did not converge, as happens when features separate the classes "
            "completely. Do not interpret its parameters."
        )
    if model.calibrator.slope == 0:
        yield (
            "The model's held-out scores did not rise with the outcome, so it gives every row the "
            "same probability."
        )


def describe_model(model: Model) -> dict[str, Any]:
    return {
        "kind": model.kind,
        "features": model.schema.features,
        "holds_training_rows": model.rows_held > 0,
        "training_rows_held": model.rows_held,
        "threshold": model.threshold,
        "rule": state_rule(model),
        "formula": write_formula(model),
        "cautions": list(list_cautions(model)),
    }
