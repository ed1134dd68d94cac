"""Real tables, against pandas."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from foldwise.tables import read_table


@pytest.mark.parametrize(
    ("file", "outcome", "event", "left_out", "options"),
    [
        ("radiotherapy/lung_radiomics_radboud.csv.gz", "outcome", "1", [], {}),
        ("radiotherapy/headneck_distant_metastasis.csv", "outcome", "1", [], {}),
        ("microarray/alon_colon.csv", "outcome", "t", [], {}),
        ("tabular/german_credit.csv", "outcome", "bad", [], {}),
        ("tabular/heart_cleveland.csv", "outcome", ">50_1", [], {}),
        ("as-published/riht_data_validation.csv", "g1_event", "1", ["StudyID"], {}),
        ("as-published/orn_van_dijk.csv", "ORN_binary", "1", ["ID"], {}),
        (
            "as-published/oberije_stage3_semicolon.csv",
            "deadstat",
            "1",
            ["study_id"],
            {"sep": ";", "decimal": ",", "na_values": " "},
        ),
    ],
)
def test_agrees_with_pandas(public_data, file, outcome, event, left_out, options):
    table = read_table(public_data / file, outcome, event=event)
    frame = pd.read_csv(public_data / file, **options)
    features = frame.drop(columns=[outcome, *left_out])
    numeric = features.select_dtypes("number")
    assert table.n_features == features.shape[1]
    ours = pd.DataFrame(table.values, columns=table.names)
    assert_allclose(ours[numeric.columns], numeric, rtol=1e-12)
    assert_array_equal(table.labels, frame[outcome].astype(str) == event)


def test_genes_in_rows_with_separate_labels(public_data):
    paths = [public_data / f"as-published/golub_{n}.csv" for n in ("train_genes_in_rows", "labels")]
    clean = read_table(public_data / "microarray/golub_train.csv.gz", "outcome", event="AML")
    for drop in [], ["call", "Gene Description"]:
        table = read_table(paths, "cancer", event="AML", id="patient", transpose=True, drop=drop)
        order = sorted(range(38), key=lambda row: int(table.ids[row]))
        assert table.names == clean.names
        assert_array_equal(table.values[order], clean.values)
        assert_array_equal(table.labels[order], clean.labels)


@pytest.mark.parametrize(
    ("file", "outcome", "event", "shape", "leaks"),
    [
        ("credit.g.arff", "class", "bad", (1000, 20), set()),
        ("heart.c.arff", "num", ">50_1", (303, 13), set()),
        ("colon_skfeature.mat", "Y", "1", (62, 2000), set()),
        ("heart_scale.libsvm", "label", "+1", (270, 13), set()),
        ("svmguide1.t.libsvm", "label", None, (4000, 4), set()),
        ("orn_van_dijk.csv", "ORN_binary", None, (1259, 52), {"ORN Grade"}),
        ("oberije_stage3_semicolon.csv", "deadstat", None, (548, 22), {"survmonth", "survyear"}),
        (
            "riht_data_training.csv",
            "g1_event",
            None,
            (378, 267),
            {"g1_time", "g2_event", "g2_time"},
        ),
    ],
)
def test_files_as_published(public_data, file, outcome, event, shape, leaks):
    table = read_table(public_data / "as-published" / file, outcome, event=event)
    assert (len(table.labels), table.n_features) == shape
    assert {name for w in table.warnings if w.kind == "leak" for name in w.columns} == leaks
