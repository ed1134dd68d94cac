"""A frozen model: which columns it reads, how it prepares and scores them, and its calibrator."""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from foldwise.cores import count_jobs
from foldwise.errors import InputError
from foldwise.models import exemplars, parametric
from foldwise.models.layout import Arrays, check_layout, conform, require
from foldwise.tables import Schema, Table
from foldwise.tables.wording import count, listing
from foldwise_engine.calibrator import Calibrator, as_margins
from foldwise_engine.fold import Fold
from foldwise_engine.jit import Floats, Ints
from foldwise_engine.learners.bayes.rounded import Bayes
from foldwise_engine.learners.logistic.batch import Logistic
from foldwise_engine.learners.nearest_class import NearestClass
from foldwise_engine.learners.neighbours.batch import Neighbours
from foldwise_engine.learners.svm.batch import SVM
from foldwise_engine.learners.trees.c45 import C45
from foldwise_engine.learners.trees.forest import Forest
from foldwise_engine.plan import Learner
from foldwise_engine.results import FitError
from foldwise_engine.selection.signature import Signature
from foldwise_engine.workers import Threads

_CATALOGUE = [
    ("svm", SVM, exemplars.SUPPORT_VECTORS),
    ("knn", Neighbours, exemplars.NEIGHBOURS),
    ("nearest", NearestClass, exemplars.NEAREST_CLASS),
    ("signature", Signature, exemplars.SIGNATURE),
    ("logistic", Logistic, parametric.LOGISTIC),
    ("bayes", Bayes, parametric.BAYES),
    ("tree", C45, parametric.TREE),
    ("forest", Forest, parametric.FOREST),
]
_KINDS = {name: kind for name, _, kind in _CATALOGUE}
_COMMON = {
    "fill": "float features",
    "shift": "float features",
    "scale": "float features",
    "class_sizes": "int classes",
    "calibration_slope": "float",
    "calibration_offsets": "float classes",
}


@dataclass(frozen=True, eq=False)
class Model:
    """A study's final model, fitted on all of its rows. `load_model` reads a saved one.

    Attributes
    ----------
    kind : str
        One of svm, logistic, knn, nearest, bayes, tree, forest and signature.
    schema : Schema
        The columns that it reads. `read_like(path, model.schema)` gives a table that it takes.
    arrays : dict of ndarray
        Its parameters, as they are saved.
    converged : bool
        Whether the solver certified the fit.
    """

    kind: str
    schema: Schema
    arrays: Arrays
    converged: bool = True

    def __post_init__(self) -> None:
        require(self.kind in _KINDS, f"its kind is not one of {', '.join(_KINDS)}")
        kind, n_classes = _KINDS[self.kind], len(self.schema.classes)
        require(len(set(self.schema.classes)) == n_classes >= 2, "it needs distinct classes")
        lengths = {
            "features": _count_columns(self.schema),
            "classes": n_classes,
            "outputs": 1 if n_classes == 2 else n_classes,
            "rivals": n_classes - 1,
            "pairs": n_classes * (n_classes - 1) // 2,
        }
        check_layout(self.arrays, {**_COMMON, **kind.layout}, lengths)
        require(self.arrays["class_sizes"] > 0, "a class has no training rows")
        require(self.arrays["calibration_slope"] >= 0, "its calibrator's slope is negative")
        kind.check(self.arrays, n_classes)

    def __repr__(self) -> str:
        return f"<Model: {self.title} on {count(len(self.schema.features), 'feature')}>"

    @property
    def title(self) -> str:
        """Its kind, in words."""
        return _KINDS[self.kind].title

    @property
    def rows_held(self) -> int:
        """How many training rows can be read from it."""
        return len(self.arrays.get("rows", ()))

    @property
    def calibrator(self) -> Calibrator:
        slope, offsets = self.arrays["calibration_slope"], self.arrays["calibration_offsets"]
        return Calibrator(float(slope), offsets)

    @property
    def threshold(self) -> float | None:
        """The event's share of the training rows; None for over two classes."""
        sizes = self.arrays["class_sizes"].tolist()
        return sizes[1] / sum(sizes) if len(sizes) == 2 else None

    def scores(self, table: Table) -> Floats:
        """The classifier's own outputs: (n_rows,), or (n_rows, n_classes) for over two classes."""
        raw, arrays = table.values[:, self._locate(table.schema)], self.arrays
        threads, score = Threads(count_jobs(None)), _KINDS[self.kind].score
        with np.errstate(all="ignore"):
            filled = np.where(np.isnan(raw), arrays["fill"], raw)
            values = np.ascontiguousarray((filled - arrays["shift"]) * arrays["scale"])
            try:
                scores = score(arrays, _finite(values), len(self.schema.classes), threads)
            except FitError as error:
                raise InputError(str(error)) from error
        return _finite(scores)

    def probabilities(self, table: Table) -> Floats:
        """Calibrated probabilities: (n_rows, n_classes)."""
        scores, is_probability = self.scores(table), _KINDS[self.kind].is_probability
        with np.errstate(all="ignore"):
            return _finite(self.calibrator(as_margins(scores, is_probability)))

    def decide(self, chances: Floats) -> Ints:
        """The event where its probability is above `threshold`, or else the likeliest class."""
        if self.threshold is None:
            return chances.argmax(axis=1)
        return (chances[:, 1] > self.threshold).astype(np.int64)

    def predict(self, table: Table) -> pd.DataFrame:
        """Apply the model to new rows.

        Parameters
        ----------
        table : Table
            From `read_like`, with this model's schema or that of the study's table.

        Returns
        -------
        DataFrame
            `probability` of the event and the `predicted` class, for each row. With over two
            classes, `probability` is the predicted class's, and a column follows for each class.
        """
        chances, classes = self.probabilities(table), self.schema.classes
        columns = {
            "probability": chances[:, 1] if len(classes) == 2 else chances.max(axis=1),
            "predicted": np.array(classes, object)[self.decide(chances)],
        }
        if len(classes) > 2:
            columns |= {f"probability_{name}": chances[:, at] for at, name in enumerate(classes)}
        return pd.DataFrame(columns)

    def _locate(self, schema: Schema) -> list[int]:
        places = {source: place for place, source in enumerate(_named_sources(schema))}
        wanted = _named_sources(self.schema)
        if missing := list(
            dict.fromkeys(name for name, level in wanted if (name, level) not in places)
        ):
            raise InputError(
                f"The table lacks {listing(missing)}. Read it with read_like(path, model.schema)."
            )
        return [places[source] for source in wanted]


def _named_sources(schema: Schema) -> list[tuple[str, str | None]]:
    return [(schema.features[feature], level) for feature, level in schema.sources]


def _count_columns(schema: Schema) -> int:
    require(len(set(schema.features)) == len(schema.features), "it names a feature twice")
    require([len(set(each)) == len(each) > 0 for each in schema.levels.values()], "levels repeat")
    n_encoded = len(msgspec.structs.replace(schema, columns=None).sources)
    columns = range(n_encoded) if schema.columns is None else schema.columns
    require(len(columns) > 0, "it reads no column")
    require(min(columns) >= 0 and max(columns) < n_encoded, "it reads an unknown column")
    return len(columns)


def _finite(by_row: Floats) -> Floats:
    is_finite = np.isfinite(by_row).reshape(len(by_row), -1).all(axis=1)
    if not is_finite.all():
        raise InputError(
            f"Sample {is_finite.argmin() + 1} is too far from the model's training rows to score. "
            "Check its values and their units."
        )
    return by_row


def _narrow(schema: Schema, columns: list[int]) -> Schema:
    if schema.levels or schema.columns is not None:
        return schema.narrow(columns)
    # Spares listing the sources of a microarray's every probe.
    return msgspec.structs.replace(schema, features=[schema.features[at] for at in columns])


def freeze(
    learner: Learner, fold: Fold, schema: Schema, calibrator: Calibrator, threads: Threads
) -> Model:
    """Fit a learner on a fold's training rows, once a candidate's steps have prepared them."""
    name, kind = next((n, kind) for n, type_, kind in _CATALOGUE if isinstance(learner, type_))
    columns, parameters, converged = kind.fit(learner, fold, threads)
    fill = fold.fill[columns]
    if np.isnan(fill).any():  # The training rows had no gaps to fill, but new rows may.
        means = np.nanmean(fold.values[np.ix_(fold.train, columns)], axis=0)
        fill = np.where(np.isnan(fill), means, fill)
    common: dict[str, Any] = {
        "fill": fill,
        "shift": fold.shift[columns],
        "scale": fold.scale[columns],
        "class_sizes": np.bincount(fold.labels[fold.train], minlength=fold.n_classes),
        "calibration_slope": calibrator.slope,
        "calibration_offsets": calibrator.offsets,
    }
    arrays = conform(common, _COMMON) | conform(parameters, kind.layout)
    return Model(name, _narrow(schema, columns.tolist()), arrays, converged)
