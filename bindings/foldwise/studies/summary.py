"""What goes into summary.json."""

import hashlib
import json
from importlib.metadata import version
from typing import Any

import msgspec
import numpy as np

from foldwise.studies.search import Search, SearchResult

FORMAT_VERSION = 1


def describe_inputs(search: Search) -> dict[str, Any]:
    """Everything that decides a search's results, and a fingerprint of it."""
    table = search.table
    sizes = np.bincount(table.labels).tolist()
    has_event = len(sizes) == 2
    inputs = {
        "format_version": FORMAT_VERSION,
        "foldwise_version": version("foldwise"),
        "data": {
            "rows": len(table.labels),
            "features": table.n_features,
            "events": sizes[1] if has_event else None,
            "outcome": table.outcome,
            "event": table.classes[1] if has_event else None,
            "classes": dict(zip(table.classes, sizes, strict=True)),
            "notes": table.notes,
        },
        "search": {
            "folds": search.folds,
            "repeats": search.repeats,
            "seed": search.seed,
            "metric": search.metric,
            "candidates": len(search.candidates),
            "fits": search.n_fits,
            "grid": msgspec.to_builtins(search.grid),
        },
    }
    digest = hashlib.sha256(json.dumps([inputs, table.names]).encode())
    digest.update(table.values.data)
    digest.update(table.labels.data)
    return inputs | {"fingerprint": digest.hexdigest()[:16]}


def describe_result(search: Search, result: SearchResult) -> dict[str, Any]:
    winner = result.leaderboard.iloc[0]
    return {
        "best": {
            "settings": result.best,
            "features": result.best_features,
            "converged": bool(winner["converged"]),
            "optimistic": {name: float(winner[name]) for name in search.metrics},
        },
        "unconverged_candidates": int((~result.leaderboard["converged"]).sum()),
    }
