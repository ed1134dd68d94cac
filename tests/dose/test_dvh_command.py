import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.io import savemat

from foldwise.cli import main
from foldwise.cli.dvh import dvh


@pytest.fixture
def run(tmp_path, write, eclipse_text, monkeypatch):
    """Run the command in a folder of two exports, the second without a cord."""
    write(eclipse_text(patient="001"), "Roe.txt")
    write(eclipse_text(patient="002", names=["Lungs"]), "Roe2.txt")
    monkeypatch.chdir(tmp_path)
    group = type(main)(commands=[dvh])
    return lambda *options: CliRunner().invoke(group, ["dvh", ".", "--out", "out.csv", *options])


def output():
    return pd.read_csv("out.csv", dtype={"patient": str}, index_col="patient")


def test_default_features(run, tmp_path):
    result = run("--alias", "lungs=Lung")
    assert result.exit_code == 0
    assert "'Cord' is absent in 1 patient, whose cells are left empty: 002." in result.stderr
    table = output()
    assert table.shape == (2, 2 * 80)
    names = ["Lung_V20", "Lung_D50", "Lung_MOH10", "Lung_MOC40", "Lung_mean", "Lung_max"]
    assert table.loc["002", names].tolist() == [30, 15, 35, 5, 15, 35]
    assert table.filter(like="Cord").isna().mean(axis=1).tolist() == [0, 1]
    assert "Roe" not in result.output + (tmp_path / "out.csv").read_text("utf-8")


@pytest.mark.parametrize(("quantity", "expected"), [("bed", 15 * 2), ("eqd2", 15 * 6 / 5)])
def test_chosen_structures_metrics_and_fractionation(run, quantity, expected):
    fractionation = ["--convert", quantity, "--fractions", "5", "--alpha-beta", "3"]
    run("--structure", "cord", "--metric", "max, V1cc", *fractionation)
    assert output().loc["001"].to_dict() == {"cord_max": expected, "cord_V1cc": 30}


def test_an_existing_output_is_replaced_only_on_request(run, write):
    path = write("precious", "out.csv")
    assert "--overwrite" in run().stderr
    assert "also an input" in run("out.csv", "--overwrite").stderr
    assert run("--overwrite", "--structure", "Heart").exit_code == 1
    assert path.read_text() == "precious"
    assert run("--overwrite").exit_code == 0
    assert len(output()) == 2


def test_names_stay_text_in_a_spreadsheet(run, write, eclipse_text):
    write(eclipse_text(patient="=1+1", names=["-PTV"]), "third.txt")
    run("--structure", "-PTV", "--metric", "mean")
    assert output().loc["'=1+1", "'-PTV_mean"] == 15


def test_a_drees_database_brings_its_outcome(run):
    record = {"PatientID": 12, "dvh_lung": np.array([[10, 20], [0.5, 0.5]]), "outcome": 3}
    savemat("drees.mat", {"dBase": record})
    run("--structure", "Lung", "--metric", "mean")
    assert output().loc["12"].to_dict() == {"Lung_mean": 15, "outcome": 3}


def test_the_plot_names_structures_but_no_patient(run, tmp_path):
    assert run("--plot", "curves.svg", "--alias", "Lungs=$x^$").exit_code == 0
    drawing = (tmp_path / "curves.svg").read_text()
    assert all(title in drawing for title in ("Lung", "Cord", "$x^$"))
    assert "Roe" not in drawing


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--metric", "V95%"], "'V95%' is not a metric"),
        (["--fractions", "30"], "go together"),
        (["--alias", "Lungs"], "must look like"),
        (["--plot", "curves.doc"], "must end in"),
        (["--plot", "nowhere/curves.png"], "nowhere does not exist"),
        (["--prescription", "nan"], "must be a positive number"),
    ],
)
def test_bad_options_write_nothing(run, tmp_path, options, cause):
    result = run(*options)
    assert result.exit_code != 0
    assert cause in result.stderr
    assert not (tmp_path / "out.csv").exists()


def test_the_command_does_not_load_scikit_learn(run):
    script = (
        "import sys; from foldwise.cli.dvh import dvh;"
        "dvh(['.', '--out', 'out.csv'], standalone_mode=False);"
        "print(sorted({'sklearn', 'numba', 'matplotlib'} & set(sys.modules)))"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.splitlines()[-1] == "[]"
