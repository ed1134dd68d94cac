"""The public tables that the benchmarks run on."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_svmlight_file
from sklearn.preprocessing import scale

_BESIDE_CHECKOUT = Path(__file__).resolve().parents[2] / "shared" / "data"
PUBLIC_DATA = Path(os.environ.get("FOLDWISE_DATA", _BESIDE_CHECKOUT))

TABLES = (  # From the fewest rows to the most.
    "golub_train",
    "alon_colon",
    "singh_prostate",
    "headneck_distant_metastasis",
    "lung_radiomics_radboud",
    "sonar",
    "lung_radiomics_harvardrt",
    "heart_cleveland",
    "ionosphere",
    "lung_stage3_survival",
    "vehicle",
    "german_credit",
    "hypothyroidism_train",
    "osteoradionecrosis",
    "madelon",
    "svmguide1",
    "spambase",
    "mammography",
    "magic",
    "letter",
)


def find_table(name):
    return next(PUBLIC_DATA.glob(f"*/{name}.csv*"))


@cache
def load_table(name):
    if name == "svmguide1":
        X, y = load_svmlight_file(str(next(PUBLIC_DATA.glob("*/svmguide1.libsvm"))))
        return X.toarray(), y
    frame = pd.read_csv(find_table(name))
    y = frame.pop("outcome").to_numpy()
    features = pd.get_dummies(frame).astype(float)
    return features.fillna(features.median()).to_numpy(), y


def load_scaled(name, n_rows=None):
    """Some of the rows, shuffled and z-scored, with their classes numbered."""
    X, y = load_table(name)
    rows = np.random.default_rng(0).permutation(len(y))[:n_rows]
    return np.ascontiguousarray(scale(X[rows])), np.unique(y[rows], return_inverse=True)[1]
