"""The public tables that the benchmarks run on."""

import os
from pathlib import Path

import pandas as pd
from sklearn.datasets import load_svmlight_file

_BESIDE_CHECKOUT = Path(__file__).resolve().parents[2] / "shared" / "data"
PUBLIC_DATA = Path(os.environ.get("FOLDWISE_DATA", _BESIDE_CHECKOUT))


def find_table(name):
    return next(PUBLIC_DATA.glob(f"*/{name}.csv*"))


def load_table(name):
    if name == "svmguide1":
        X, y = load_svmlight_file(str(next(PUBLIC_DATA.glob("*/svmguide1.libsvm"))))
        return X.toarray(), y
    frame = pd.read_csv(find_table(name))
    y = frame.pop("outcome").to_numpy()
    features = pd.get_dummies(frame).astype(float)
    return features.fillna(features.median()).to_numpy(), y
