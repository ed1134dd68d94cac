import numpy as np
import pytest
from scipy.io import savemat

from foldwise.dose import dvh_features, read_cohort
from foldwise.dose.formats.drees import read_drees_variables
from foldwise.errors import InputError

TABLE = "Cumulative\nDose (Gy),Lung (cc)\n0,5\n10,0\n"


def test_spellings_become_one_structure(tmp_path, write, eclipse_text):
    write(eclipse_text(patient="1"), "a.txt")
    write(eclipse_text(patient="2", names=["LUNG", "cord"]), "more/b.dvh")
    write(eclipse_text(patient="3", names=["Both lungs"]), "more/c.TXT")
    write("junk", ".hidden.txt")
    cohort = read_cohort([tmp_path, tmp_path / "a.txt"], aliases={"both LUNGS": "Lung"})
    with pytest.warns(UserWarning, match=r"'Cord' is absent in 1 patient, .*: 3\."):
        table = dvh_features(cohort, ["mean", "V20"])
    assert list(table) == ["Lung_mean", "Lung_V20", "Cord_mean", "Cord_V20"]
    assert list(table.index) == ["1", "2", "3"]
    np.testing.assert_allclose(table, [[15, 30, 10, 0]] * 2 + [[15, 30, np.nan, np.nan]])


def test_only_chosen_structures_are_read(write, eclipse_text):
    path = write(eclipse_text().replace("               60\n", "              160\n"))
    assert list(read_cohort(path, structures=["CORD"])["007"]) == ["CORD"]
    with pytest.raises(InputError, match="'Lung': The cumulative curve rises"):
        read_cohort(path)
    with pytest.raises(InputError, match=r"No patient has 'Hart'\. The files name: Cord, Lung"):
        read_cohort(path, structures=["Hart"])


def test_a_structure_too_small_for_a_metric_is_listed(write, eclipse_text):
    with pytest.warns(UserWarning, match="'Cord' is too small for a metric in 1 patient"):
        table = dvh_features(read_cohort(write(eclipse_text())), ["D50cc"])
    np.testing.assert_array_equal(table, [[25, np.nan]])


def test_every_bad_file_is_reported(tmp_path, write, eclipse_text):
    write(eclipse_text(patient="1")[:-60], "a.txt")
    write(eclipse_text(patient="2"), "b.txt")
    write(eclipse_text(patient="2", plan="Boost", names=["Heart"]), "c.txt")
    write(eclipse_text(patient="2"), "d.txt")
    write("\0\1\2", "e.csv")
    with pytest.raises(InputError) as error:
        read_cohort(tmp_path)
    title, a, c, d, e = str(error.value).replace(f"{tmp_path}/", "").splitlines()
    assert title == "4 files cannot be used."
    assert a.startswith("a.txt, 'Cord'")
    assert c.startswith("c.txt, 'Heart': Patient 2 has two plans, here and in b.txt")
    assert d.startswith("d.txt, 'Lung', 'Cord': Patient 2 already has a curve")
    assert e.startswith("e.csv is not a text file")


def test_two_structures_may_not_share_a_name(write, eclipse_text):
    with pytest.raises(InputError, match="'Cord': Patient 007 already has a curve"):
        read_cohort(write(eclipse_text()), aliases={"Cord": "Lung"})


def test_file_names_become_ids_only_on_request(tmp_path, write):
    write(TABLE, "Roe_Alex.csv")
    with pytest.warns(UserWarning, match="file-1 is"):
        assert list(read_cohort(tmp_path)) == ["file-1"]
    assert list(read_cohort(tmp_path, file_ids=True)) == ["Roe_Alex"]


def test_other_files_in_a_folder_are_mentioned(tmp_path, write):
    write("", "plan.xlsx")
    with pytest.warns(UserWarning, match="plan.xlsx"), pytest.raises(InputError, match="No DVH"):
        read_cohort(tmp_path)


def test_progress_shows_on_a_terminal(write, eclipse_text, monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    read_cohort(write(eclipse_text()))
    assert "Reading DVHs" in capsys.readouterr().err
    read_cohort(write(eclipse_text()), progress=False)
    assert not capsys.readouterr().err


def save_drees(path, lung):
    fields = ["dvh_lung", "outcome", "age", "name", "TimeAxis"]
    records = [(lung, {"rp": 2}, 61.5, "Roe", 12), ([], {"rp": 0}, [], "Poe", 30)]
    savemat(path, {"ddbs": np.array(records, dtype=[(name, object) for name in fields])})
    return path


def test_a_drees_database(tmp_path):
    path = save_drees(tmp_path / "a.mat", np.array([[5, 15, 25, 45, 65], [80, 50, 40, 20, 10]]))
    with pytest.warns(UserWarning, match="'drees-2/lung': No volume"):
        cohort = read_cohort(path, volume_unit="cc")
    assert cohort["drees-1"]["lung"].metrics(["mean", "V25cc"]) == pytest.approx([18.5, 70])
    assert cohort["drees-2"] == {}
    variables = read_drees_variables(path)
    assert list(variables) == ["age", "outcome_rp"]
    np.testing.assert_array_equal(variables, [[61.5, 2], [np.nan, 0]])


@pytest.mark.filterwarnings("ignore:.*No volume")
def test_unusable_matlab_files_are_refused(tmp_path):
    path = save_drees(tmp_path / "a.mat", np.ones((3, 4)))
    with pytest.raises(InputError, match="'drees-1/lung': The DVH needs two rows"):
        read_cohort(path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="cut off"):
        read_cohort(path)
    savemat(path, {"X": np.ones(3)})
    with pytest.raises(InputError, match="No DREES database"):
        read_cohort(path)
