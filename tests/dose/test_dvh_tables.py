import numpy as np
import pandas as pd
import pytest

from foldwise.dose import read_cohort, read_dvhs
from foldwise.errors import InputError

ROWS = [(0, 200.0, 30.0), (10, 120.0, 15.0), (20, 60.0, 0.0), (30, 20.0, 0.0), (40, 0.0, 0.0)]
WIDE = "Dose (Gy),Lung (cc),Cord (cc)\n" + "".join(f"{d},{a},{b}\n" for d, a, b in ROWS)
LONG = (
    "ROI,Dose [cGy],Volume [cm3]\n"
    + "".join(f"Lung,{100 * d},{a}\n" for d, a, _ in ROWS)
    + "".join(f"Cord,{100 * d},{b}\n" for d, _, b in ROWS)
)
PAIRS = "Lung\t \tCord\n" + "Dose (Gy)\tVolume (cc)\tDose (Gy)\tVolume (cc)\n"
PAIRS += "0\t200\t0\t30\n10\t120\t10\t15\n20\t60\t20\t0\n30\t20\t\t\n40\t0\t\t\n"
SLICER = (
    "Lung Dose (Gy),Lung Value (% of 200.0 cc),Cord Dose (Gy),Cord Value (% of 30.0 cc),\n"
    + "".join(f"{d},{a / 2},{d},{b / 0.3}\n" for d, a, b in ROWS)
)
BRAINLAB = "Dose\tLung\tCord\t\n[%] 1.0\t[%] 200.0\t[%] 30.0\t\n" + "".join(
    f"{d * 2.5}\t{a / 2}\t{b / 0.3}\t\n" for d, a, b in ROWS
)
BARE = WIDE.replace(" (Gy)", "").replace(" (cc)", "")
CUMULATIVE = {"form": "cumulative"}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (WIDE, CUMULATIVE),
        (LONG, CUMULATIVE),
        (PAIRS, CUMULATIVE),
        (SLICER, {}),
        (BRAINLAB, {"prescription": 40}),
        (BARE, {"form": "cumulative", "dose_unit": "Gy", "volume_unit": "cc"}),
        (BARE.replace("\n", "\nGy,ml,ml\n", 1), CUMULATIVE),
        ("Cumulative DVH, Alex Roe\n,,\n\n" + WIDE.replace("\n", "\r\n\r\n"), {}),
        (WIDE.replace(",", ";").replace(".", ",").replace("Dose (Gy)", " DOSE_GY"), CUMULATIVE),
        (WIDE.replace("\n", ",Remark\n"), CUMULATIVE),
        (LONG.replace("Lung,1000", " LUNG,1000"), CUMULATIVE),
        (
            "Lung_cc,Cord_cc,Dose_Gy\n" + "".join(f"{a},{b},{d}\n" for d, a, b in ROWS[::-1]),
            CUMULATIVE,
        ),
        ("Differential\nDose Gy,Lung cc,Cord cc\n5,80,15\n15,60,15\n25,40,0\n35,20,0\n", {}),
    ],
)
def test_every_layout_gives_the_same_dvhs(text, options, write, assert_lung_and_cord):
    assert_lung_and_cord(read_dvhs(write(text), **options))


@pytest.mark.parametrize("name", ["Low Dose", "PTV 70 Gy", "Rückenmark", "Dose 95%"])
@pytest.mark.parametrize("text", [WIDE, BRAINLAB, PAIRS, SLICER])
def test_structures_keep_their_names(name, text, write):
    path = write(text.replace("Lung", name), encoding="cp1252")
    assert list(read_dvhs(path, form="cumulative", prescription=40)) == [name, "Cord"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BARE, r"'Lung', 'Cord': .*--dose-unit.*--volume-unit"),
        (BRAINLAB, "'Lung', 'Cord': Doses are relative, and no prescription"),
        (WIDE.replace("60.0", "160.0"), "'Lung': The cumulative curve rises from 120 to 160"),
        (WIDE.replace("40,0.0", "40,-3"), "'Lung': A volume is negative"),
        (WIDE.replace("15.0", "n/a"), r"'Cord', column 'Cord \(cc\)', row 3: 'n/a' is not a"),
        (WIDE[: WIDE.index("20,60")], "'Lung': The curve stops at 10 Gy with 60% .* cut off"),
        (WIDE[:-6], "row 6 .* cut off"),
        (WIDE.replace("0,200.0,30.0\n", ""), "already falling"),
        (WIDE + WIDE, "The dose 0 follows 40. If these are two plans"),
        (WIDE.replace("Cord", "Lung"), "same unit"),
        (PAIRS.replace("Dose (Gy)\tVolume (cc)", "Volume (cc)\tDose (Gy)"), "no dose column to"),
        ("Patient,Alex Roe\nDose (Gy),Volume (cc)\n0,5\n1,0\n", "no named structure"),
        ("Dose (Gy);Lung (cc)\n0;1,200\n1;0\n", "decimals or thousands"),
        ("Patient,Dose (Gy),Lung (cc)\nAlex Roe,0,5\nAlex Roe,1,0\n", "may hold patients' names"),
        ("Plan,Dose (Gy),Lung (cc)\nA,0,5\nA,1,0\nB,0,5\nB,1,0\n", "two plans"),
        ("age,outcome\n61,1\n", "No DVH found"),
        ("\n", "empty"),
    ],
)
def test_errors_name_the_file_and_the_cause(text, cause, write):
    with pytest.raises(InputError, match=rf"dvh\.txt.*{cause}"):
        read_dvhs(write(text), form="cumulative")


def test_form_is_not_guessed(write):
    with pytest.raises(InputError, match="cumulative or differential"):
        read_dvhs(write(WIDE))


def test_one_stray_dose_costs_only_its_row(write, assert_lung_and_cord):
    with pytest.warns(UserWarning, match="The dose 0.0025, between 20 and 30, is out of order"):
        assert_lung_and_cord(
            read_dvhs(write(WIDE.replace("30,", "0.0025,40,0\n30,")), **CUMULATIVE)
        )


def test_ids_are_preferred_to_names_and_stay_text(write):
    rows = "Alex Roe,007,0,5\nAlex Roe,007,2,0\nSam Poe,7,0,5\nSam Poe,7,4,0\n"
    path = write("Patient,Patient ID,Dose (Gy),Lung (cc)\n" + rows)
    cohort = read_cohort(path, **CUMULATIVE)
    assert {key: dvhs["Lung"].metric("mean") for key, dvhs in cohort.items()} == {"007": 1, "7": 2}
    with pytest.raises(InputError, match="holds 2 patients"):
        read_dvhs(path, **CUMULATIVE)


@pytest.mark.filterwarnings("ignore:.*out of order")
@pytest.mark.parametrize(
    ("file", "options", "n_structures", "structure", "expected"),
    [  # The figures are read off the files' own rows.
        (
            "brainlab_srs.txt",
            {"prescription": 25},
            17,
            "BRAIN STEM",
            {"V1": 86.293, "volume": 24.549},
        ),
        (
            "planiq_cyberknife.txt",
            CUMULATIVE,
            11,
            "BRAIN STEM",
            {"V0.5cc": 23.621, "volume": 24.523},
        ),
        (
            "slicerrt_prostate_phantom_eclipse.csv",
            {},
            6,
            "Rectum",
            {"V35.65": 71.5086, "volume": 30.3},
        ),
    ],
)
def test_real_wide_tables(public_data, file, options, n_structures, structure, expected):
    dvhs = read_dvhs(public_data / "dvh" / file, **options)
    assert len(dvhs) == n_structures
    assert dvhs[structure].metrics(expected) == pytest.approx(list(expected.values()))


def test_a_real_long_table(public_data):
    path = public_data / "dvh" / "mainz_heart_long.csv"
    with pytest.raises(InputError, match=r"--form.*--dose-unit"):
        read_cohort(path, prescription=60)
    cohort = read_cohort(path, form="cumulative", dose_unit="Gy", volume_unit="cc")
    assert [len(dvhs) for dvhs in cohort.values()] == [7, 7, 7]
    for (patient, structure), rows in pd.read_csv(path).groupby(["patient", "structure"]):
        expected = np.trapezoid(rows.volumeRel, rows.dose) / 100, rows.volume.max()
        assert cohort[patient][structure].metrics(["mean", "volume"]) == pytest.approx(expected)
