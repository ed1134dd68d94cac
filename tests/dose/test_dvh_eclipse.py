import re

import numpy as np
import pytest

from foldwise.dose import read_cohort, read_dvhs
from foldwise.errors import InputError

RELATIVE = ("Relative dose [%]", "Structure Volume [cm³]")


@pytest.mark.parametrize(
    "headings",
    [
        ("Dose [cGy]", "Relative dose [%]", "Ratio of Total Structure Volume [%]"),
        ("Relative dose [%]", "Dose [Gy]", "Structure Volume [cm³]"),
        ("Structure Volume [cm³]", "Dose [cGy]"),
        RELATIVE,
        ("Dose [cGy]", "Relative dose [%]", "dVolume / dDose [cm³ / cGy]"),
        ("Relative dose [%]", "Dose [cGy]", "dVolume / dDose [cm³ / %]"),
    ],
)
def test_every_layout_gives_the_same_dvhs(headings, write, eclipse_text, assert_lung_and_cord):
    assert_lung_and_cord(read_dvhs(write(eclipse_text(headings))))


@pytest.mark.parametrize(
    ("resave", "encoding"),
    [
        (lambda text: text.replace("\n", "\r\n"), "cp1252"),
        (lambda text: text.replace("\n", "\r").rstrip(), "utf-8-sig"),
        (lambda text: text.replace(".", ","), "utf-16"),
        (lambda text: "Lung study\n\n" + re.sub(" {2,}", "\t", text), "utf-8"),
        (lambda text: text.replace("\n", "\n\n").replace("Prescribed", "TOTAL"), "utf-8"),
    ],
)
def test_resaved_exports(resave, encoding, write, eclipse_text, assert_lung_and_cord):
    assert_lung_and_cord(read_dvhs(write(resave(eclipse_text(RELATIVE)), encoding=encoding)))


def test_the_file_outranks_the_options(write, eclipse_text, assert_lung_and_cord):
    path = write(eclipse_text(RELATIVE))
    assert_lung_and_cord(read_dvhs(path, form="differential", dose_unit="Gy", prescription=1))


def test_a_plan_sum_does_not_borrow_a_prescription(write, eclipse_text, assert_lung_and_cord):
    total = "Plan sum: Sum\nPrescribed dose [cGy]: not defined\n% for dose (%): not defined\n"
    path = write(eclipse_text(RELATIVE, plan="Sum").replace("Plan: Sum", total + "Plan: Boost", 1))
    with pytest.raises(InputError, match=r"dvh.txt, 'Lung', 'Cord': .* no prescription"):
        read_dvhs(path)
    assert_lung_and_cord(read_dvhs(path, prescription=40))


def test_a_structure_without_contours_is_left_out(write, eclipse_text, assert_lung_and_cord):
    empty = "Structure: Bolus\nCourse: C1\nMax Dose [cGy]: \n\nDose [cGy] Structure Volume [cm³]\n"
    with pytest.warns(UserWarning, match="'Bolus': No volume"):
        assert_lung_and_cord(read_dvhs(write(eclipse_text() + empty)))


def test_two_plans_or_patients_in_one_file_are_refused(write, eclipse_text):
    second = eclipse_text(plan="Boost", names=["Heart"])
    with pytest.raises(InputError, match="'Heart': Patient 007 has two plans"):
        read_dvhs(write(eclipse_text() + second[second.index("Structure:") :]))
    with pytest.raises(InputError, match="several exports") as error:
        read_dvhs(write(eclipse_text() + second))
    assert "Roe" not in str(error.value)


def test_a_cut_is_refused_unless_it_falls_between_structures(write, eclipse_text):
    text = eclipse_text(names=["Lung", "Cord", "Heart"])
    whole = read_dvhs(write(text))
    for end in range(text.index("Structure: Heart") + len("Structure:"), len(text.rstrip())):
        with pytest.raises(InputError, match="cut off"):
            read_dvhs(write(text[:end]))
    assert list(read_dvhs(write(text[: text.index("Structure: Heart")]))) == list(whole)[:2]


def test_a_cut_in_an_unwanted_structure_is_still_noticed(write, eclipse_text):
    text = eclipse_text(names=["Lung", "Heart", "Liver", "Cord"]).rstrip().rpartition("\n")[0]
    with pytest.raises(InputError, match="ends within the structure 'Cord'"):
        read_cohort(write(text), structures=["Lung"])


def test_a_table_must_reach_the_printed_maximum(write, eclipse_text):
    text = eclipse_text(("Dose [cGy]", "dVolume / dDose [cm³ / cGy]")).replace("3900.0", "7000.0")
    with pytest.raises(InputError, match=r"'Lung': The table stops at 35 Gy, but .* 70 Gy"):
        read_dvhs(write(text))


def test_a_real_export_agrees_with_its_printed_figures(public_data):
    path = public_data / "dvh" / "eclipse_Jane_Doe.dvh"
    dvhs, text = read_dvhs(path), path.read_text("cp1252")
    assert len(dvhs) == 10
    rounding, width = 0.0005, 0.05
    for name, tolerance in {"Mean": width / 2, "Min": width, "Max": width}.items():
        printed = np.array(re.findall(rf"{name} Dose \[cGy\]: (\S+)", text), dtype=float) / 100
        ours = [dvh.metric(name) for dvh in dvhs.values()]
        np.testing.assert_allclose(ours, printed, rtol=0, atol=tolerance + rounding)
