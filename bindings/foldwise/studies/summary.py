"""What goes into summary.json."""

import hashlib
import json
import math
from dataclasses import asdict
from importlib.metadata import version
from itertools import islice
from typing import Any

import numpy as np

from foldwise.studies.assessment import Assessment, Experiment
from foldwise.tables import Table
from foldwise_engine.procedures.correction import N_RESAMPLES

FORMAT_VERSION = 1

_LISTED = 50  # Features and sets in the account of stability.


def describe_inputs(
    table: Table, experiment: Experiment, options: dict[str, Any]
) -> dict[str, Any]:
    """Everything that decides a run's results, and a fingerprint of it."""
    sizes = np.bincount(table.labels).tolist()
    has_event = len(sizes) == 2
    inputs = {
        "format_version": FORMAT_VERSION,
        "foldwise_version": version("foldwise"),
        "data": {
            "rows": len(table.labels),
            "features": table.n_features,
            "events": sizes[1] if has_event else None,
            "groups": None if table.groups is None else int(table.groups.max()) + 1,
            "outcome": table.outcome,
            "event": table.classes[1] if has_event else None,
            "classes": dict(zip(table.classes, sizes, strict=True)),
            "notes": table.notes,
        },
        "search": {
            **asdict(experiment.protocol),
            "candidates": len(experiment.problem.candidates),
            "fits": experiment.n_fits,
            **options,
        },
    }
    return inputs | {"fingerprint": take_fingerprint(inputs, table)}


def take_fingerprint(settings: Any, table: Table) -> str:
    digest = hashlib.sha256(json.dumps([settings, table.names]).encode())
    for array in table.values, table.labels, table.groups:
        digest.update(b"" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def describe_assessment(result: Assessment) -> dict[str, Any]:
    unit = "rows" if result.groups is None else "groups"
    method = (
        f"Bootstrap bias correction of the held-out scores (BBC-CV): {N_RESAMPLES} resamples of "
        f"{unit}, each picking a winner by {result.protocol.metric}; 95% intervals."
    )
    calibration, stability = result.calibration, result.stability()
    return {
        "estimate": {"method": method, **result.estimate},
        "best": {
            "settings": result.best_params,
            "converged": bool(result.leaderboard["converged"].iloc[0]),
            "optimistic": result.naive,
        },
        "unconverged_candidates": int((~result.leaderboard["converged"]).sum()),
        "baselines": {
            name: {str(result.protocol.metric): value, "lead": lead}
            for name, (value, lead) in result.baselines.items()
        },
        "calibration": {
            "is_flat": calibration.calibrator.slope == 0,
            "slope": calibration.slope,
            "intercept": calibration.intercept,
            "brier": calibration.brier,
            "decision_curve": calibration.decision_curve,
        },
        "stability": stability
        and {
            "index": stability.stability_index,
            "features": dict(islice(stability.features.items(), _LISTED)),
            "sets": [
                {"features": features, "share": share}
                for features, share in islice(stability.sets.items(), _LISTED)
            ],
        },
        "bootstrap": result.bootstrap,
        "nested": result.nested,
        "permutation": result.permutation,
    }


def _plain(value: Any) -> Any:
    """Records become objects, arrays lists, and undefined numbers null."""
    value = value._asdict() if hasattr(value, "_asdict") else value
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(summary: dict[str, Any]) -> str:
    return json.dumps(_plain(summary), indent=2) + "\n"
