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
