import hashlib
import io
import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import foldwise
from foldwise.models.description import write_formula
from foldwise.models.model import freeze
from foldwise.models.storage import to_files
from foldwise.studies.analysis import Analysis
from foldwise.studies.assessment import Protocol
from foldwise.studies.candidates import preparation
from foldwise.studies.folder import write
from foldwise.tables import read_like
from foldwise_engine.calibrator import Calibrator
from foldwise_engine.data import Dataset, Split
from foldwise_engine.executor import Executor
from foldwise_engine.fold import Fold
from foldwise_engine.learners.bayes.rounded import Bayes
from foldwise_engine.learners.logistic.batch import Logistic
from foldwise_engine.learners.nearest_class import NearestClass
from foldwise_engine.learners.neighbours.batch import Neighbours
from foldwise_engine.learners.svm.batch import SVM
from foldwise_engine.learners.trees.c45 import C45
from foldwise_engine.learners.trees.forest import Forest
from foldwise_engine.plan import Candidate, Plan
from foldwise_engine.procedures.search import run_search
from foldwise_engine.selection.expression import Tails
from foldwise_engine.selection.filters import Top
from foldwise_engine.selection.signature import Signature

LEARNERS = {
    "rbf": SVM("rbf", 10.0, 0.5, class_weight="balanced"),
    "poly": SVM("poly", 1.0, 1.0, 3, 1.0),
    "linear": SVM("linear", 1.0),
    "logistic": Logistic(10.0, 0.0, "balanced"),
    "lasso": Logistic(1.0, 1.0),
    "knn": Neighbours(5, share_ties=True),
    "nearest": NearestClass(),
    "bayes": Bayes(),
    "tree": C45(),
    "forest": Forest(150, seed=3),
    "signature": Signature(Tails(None, None)),
}
STEPS = (*preparation("minmax"), Top(4))
SPLIT = Split(np.arange(70), np.arange(70, 90))


def make_table(folder, n_classes=2):
    generator, labels = np.random.default_rng(0), np.arange(90) % n_classes
    values = generator.normal(size=(90, 6)) + labels[:, None] * [0, 0.3, 0, 0.6, 0.9, 1.2]
    values[generator.random(values.shape) < 0.05] = np.nan
    frame = pd.DataFrame(50 + 20 * values).add_prefix("x").assign(y=labels)
    frame["stage"] = np.array(list("abc"))[np.where(generator.random(90) < 0.5, labels, 2)]
    frame.to_csv(folder / "table.csv", index=False)
    return foldwise.read_table(folder / "table.csv", "y")


def save(folder, table, learner):
    data, executor = Dataset(table.values, table.labels, len(table.classes)), Executor(2)
    fold = Fold.of(data, SPLIT)
    for step in STEPS:
        fold = executor.call(lambda worker, step=step, fold=fold: step.apply(fold, worker))
    calibrator = Calibrator(0.8, np.linspace(0, 0.4, data.n_classes))
    write(folder, to_files(freeze(learner, fold, table.schema, calibrator, executor)))
    return data


@pytest.mark.parametrize(
    ("name", "n_classes"),
    [(name, n) for name in LEARNERS for n in (2, 3) if (name, n) != ("signature", 3)],
)
def test_a_saved_model_gives_the_engines_held_out_scores(tmp_path, name, n_classes):
    table = make_table(tmp_path, n_classes)
    data = save(tmp_path, table, LEARNERS[name])
    plan = Plan([Candidate(STEPS, LEARNERS[name])], [SPLIT])
    expected = run_search(data, plan, Executor(2), lambda _: None).held_out.scores[0]
    model = foldwise.load_model(tmp_path)
    assert len(np.unique(expected)) > 1
    for rows in table, read_like(tmp_path / "table.csv", model.schema):
        np.testing.assert_allclose(model.scores(rows)[SPLIT.test], expected, rtol=0, atol=1e-9)
    holds_rows = name in ("rbf", "poly", "linear", "knn", "nearest", "signature")
    assert json.loads((tmp_path / "model.json").read_text())["holds_training_rows"] == holds_rows


def test_the_formula_gives_the_probabilities_from_the_tables_units(tmp_path):
    table = make_table(tmp_path)
    save(tmp_path, table, LEARNERS["logistic"])
    model, frame = foldwise.load_model(tmp_path), pd.read_csv(tmp_path / "table.csv")
    frame = frame.join(pd.get_dummies(frame["stage"], prefix="stage", prefix_sep="=", dtype=float))
    frame = frame.dropna()
    for line in write_formula(model):
        frame = frame.eval(line.replace("[", "`").replace("]", "`"))
    expected = model.predict(table)["probability"][frame.index]
    np.testing.assert_allclose(frame["probability"], expected, atol=1e-5)


def test_a_model_that_did_not_win_gets_its_own_calibrator(tmp_path):
    table = make_table(tmp_path)
    candidates = [Candidate(STEPS, LEARNERS[name]) for name in ("logistic", "tree")]

    class HandsOverTheLoser(Analysis):
        def extend(self, results, checkpoint, advance):
            results.final = candidates[1 - results.assessment.best_index]

    def run(study, listed):
        return study(table, [{}] * len(listed), listed, Protocol(), (), Executor(2), {}).run()

    results = run(HandsOverTheLoser, candidates)
    alone = run(Analysis, [results.final])
    assert not results.summary["model"]["is_winner"]
    pd.testing.assert_frame_equal(results.model.predict(table), alone.model.predict(table))


def forge(folder, header, data):
    """Write files whose checksum is right, as damage alone would not."""
    header = header | {"arrays_sha256": hashlib.sha256(data).hexdigest()}
    write(folder, {"model.json": json.dumps(header), "model.npz": data})


def pack(arrays, save=np.savez):
    file = io.BytesIO()
    save(file, **arrays)
    return file.getvalue()


def mutate(array, generator):
    change, array = generator.integers(8), array.copy()
    if change < 3:
        return [array.ravel()[1:], array[None], array.astype(np.float32)][change]
    extremes = [-1, 0, 1, 2, array.size, 2**31, 2**32 + 1, 2**62, -(2**63)]
    extremes += [np.nan, np.inf, 1e308, -1e308, 5e-324] * (array.dtype.kind == "f")
    array.flat[generator.integers(array.size)] = extremes[generator.integers(len(extremes))]
    return array


@pytest.mark.parametrize(
    "name", ["poly", "logistic", "knn", "nearest", "bayes", "tree", "signature"]
)
@pytest.mark.filterwarnings("ignore:overflow encountered")
def test_altered_files_are_refused_or_give_probabilities(tmp_path, name):
    table, generator, outcomes = make_table(tmp_path), np.random.default_rng(1), Counter()
    save(tmp_path, table, LEARNERS[name])
    header = json.loads((tmp_path / "model.json").read_text())
    arrays = foldwise.load_model(tmp_path).arrays
    for trial in range(200):
        key = generator.choice(list(arrays))
        data = bytearray(pack(arrays | {key: mutate(arrays[key], generator)}))
        if trial % 5 == 0:
            data[generator.integers(len(data))] ^= 0xFF
        forge(tmp_path, header, bytes(data))
        try:
            chances = foldwise.load_model(tmp_path).probabilities(table)
        except foldwise.InputError:
            outcomes["refused"] += 1
        else:
            outcomes["scored"] += 1
            assert ((chances >= 0) & (chances <= 1)).all()
    assert min(outcomes["refused"], outcomes["scored"]) > 20


@pytest.mark.parametrize(
    ("name", "key", "value", "problem"),
    [
        ("tree", "children", 10**6, "children"),
        ("tree", "children", 1, "children"),  # A loop.
        ("tree", "features", 4, "unknown feature"),
        ("tree", "roots", -1, "root"),
        ("rbf", "n_support", 2**62, "add up"),
        ("knn", "labels", 2, "labels"),
        ("knn", "k", 71, "number of rows"),
        ("signature", "shortest", 0, "prefix"),
    ],
)
def test_indices_out_of_range_are_refused_on_loading(tmp_path, name, key, value, problem):
    save(tmp_path, make_table(tmp_path), LEARNERS[name])
    arrays = foldwise.load_model(tmp_path).arrays
    arrays[key][...] = value
    forge(tmp_path, json.loads((tmp_path / "model.json").read_text()), pack(arrays))
    with pytest.raises(foldwise.InputError, match=problem):
        foldwise.load_model(tmp_path)


def test_other_damage_is_named(tmp_path):
    save(tmp_path, make_table(tmp_path), LEARNERS["forest"])
    header = json.loads((tmp_path / "model.json").read_text())
    arrays = foldwise.load_model(tmp_path).arrays
    for change, data, problem in [
        ({"format_version": 2}, pack(arrays), "Upgrade foldwise"),
        ({"kind": "oracle"}, pack(arrays), "its kind"),
        ({"schema": header["schema"] | {"columns": [0, 1, 2, 99]}}, pack(arrays), "unknown column"),
        ({"schema": None}, pack(arrays), "damaged"),
        ({}, pack(arrays | {"fill": np.array([{}])}), "cannot be read"),  # A pickle.
        ({}, pack(arrays, np.savez_compressed), "compressed"),
    ]:
        forge(tmp_path, header | change, data)
        with pytest.raises(foldwise.InputError, match=problem):
            foldwise.load_model(tmp_path)
    (tmp_path / "model.npz").write_bytes(pack(arrays)[:-1])
    with pytest.raises(foldwise.InputError, match="not the file that was saved"):
        foldwise.load_model(tmp_path)


def test_the_first_format_stays_readable(tmp_path):
    """Written from the manual, and not by `to_files`."""
    table = make_table(tmp_path)
    schema = {"outcome": "y", "classes": ["0", "1"], "rule": "labels", "features": ["x5"]}
    header = {"format_version": 1, "kind": "tree", "converged": True}
    arrays = {"fill": [0.0], "shift": [50.0], "scale": [0.1], "class_sizes": [1, 1]}
    arrays |= {"calibration_slope": 1.0, "calibration_offsets": [0.0, 0.0], "roots": [0]}
    arrays |= {"children": [1, 0, 0], "features": [0, 0, 0], "thresholds": [1.0, 0, 0]}
    arrays |= {"shares": [[0, 0], [0.9, 0.1], [0.2, 0.8]]}
    forge(tmp_path, header | {"schema": schema | {"levels": {}}}, pack(arrays))
    expected = np.where(table.values[:, 5] > 60, 0.801, 0.101) / 1.002
    np.testing.assert_allclose(
        foldwise.load_model(tmp_path).predict(table)["probability"], expected
    )
