import numpy as np
import pytest
from scipy import stats

from foldwise.dose import DVH
from foldwise.errors import InputError

IN_GY_AND_CC = {"form": "differential", "dose_unit": "Gy", "volume_unit": "cc"}
EXAMPLE_A = {
    **{"mean": 18.5, "min": 5, "max": 65, "median": 15, "volume": 200},
    **{"V5": 100, "V20": 35, "V25": 35, "V70": 0},
    **{"D0": 65, "D5": 65, "D10": 45, "D35": 25, "D50": 15, "D100": 5},
    **{"MOH10": 55, "MOH20": 45, "MOH100": 18.5, "MOC10": 5, "MOC50": 7},
    **{"gEUD(-10)": 5.479785, "gEUD(0)": 12.857773, "gEUD(1)": 18.5},
    **{"gEUD(2)": 24.596748, "gEUD(8)": 45.271766},
    **{"V20Gy": 35, "v2000 cGy": 35, "V20cc": 70, "V20Gy[cc]": 70, "Dmean": 18.5, "DMAX": 65},
    **{"D2cc": 65, "D10cc": 65, "D10.1cc": 45, "D200cc": 5, "D35%": 25, "MOH20cc": 55},
}


def voxels(doses):
    return DVH(doses, np.ones(len(doses)), **IN_GY_AND_CC)


@pytest.mark.parametrize(("name", "expected"), EXAMPLE_A.items())
def test_worked_example_of_an_organ(example_a, name, expected):
    assert example_a.metric(name) == pytest.approx(expected, abs=5e-7)


def test_metrics_keep_the_order_of_their_names(example_a):
    assert example_a.metrics(EXAMPLE_A) == pytest.approx(list(EXAMPLE_A.values()), abs=5e-7)


def test_worked_example_of_a_tumour(example_b):
    names = ["mean", "gEUD(-10)", "cEUD(0.56)"]
    assert example_b.metrics(names) == pytest.approx([73.4, 70.031359, 67.284995], abs=5e-7)
    eqd2 = example_b.eqd2(35, 10)
    assert eqd2.doses == pytest.approx([58.571429, 70, 77.085714, 81.904762], abs=5e-7)
    assert eqd2.metric("cEUD(0.56)") == pytest.approx(66.091787, abs=5e-7)


def test_conversion_is_by_bin_and_happens_once(example_a):
    eqd2 = example_a.eqd2(30, 3)
    assert eqd2.doses == pytest.approx([3.166667, 10.5, 19.166667, 40.5, 67.166667], abs=5e-7)
    assert eqd2.metric("mean") == pytest.approx(15.133333, abs=5e-7)
    assert voxels([60]).bed(30, 10).metric("max") == pytest.approx(72)
    assert example_a.metric("mean") == pytest.approx(18.5)
    with pytest.raises(InputError, match="already holds EQD2"):
        eqd2.bed(30, 3)
    with pytest.raises(InputError, match="n_fractions must be a positive"):
        example_a.eqd2(0, 3)


@pytest.mark.parametrize("seed", range(5))
def test_metrics_match_counting_voxels(seed):
    doses = np.random.default_rng(seed).uniform(1, 70, 200).round()
    dvh, hottest = voxels(doses), np.sort(doses)[::-1]
    for x in range(1, 101):
        expected = [
            100 * np.mean(doses >= x),
            hottest[2 * x - 1],
            hottest[: 2 * x].mean(),
            hottest[-2 * x :].mean(),
            stats.pmean(doses, x - 50),
        ]
        names = [f"V{x}", f"D{x}", f"MOH{x}", f"MOC{x}", f"gEUD({x - 50})"]
        np.testing.assert_allclose(dvh.metrics(names), expected, rtol=1e-10)


def test_dose_at_volume_survives_a_tiny_uniform_structure():
    curve = voxels([76.20, 76.21, 76.21, 76.30]).metrics(f"D{x}" for x in range(101))
    assert (curve[0], curve[-1]) == (76.30, 76.20)
    assert (np.diff(curve) <= 0).all()


@pytest.mark.parametrize(("unit", "doses"), [("Gy", [19.9, 20, 20.1]), ("cGy", [1990, 2000, 2010])])
@pytest.mark.parametrize(
    ("form", "volumes"), [("differential", [1, 2, 1]), ("cumulative", [4, 3, 1])]
)
def test_volume_at_dose_includes_that_dose_in_every_form(unit, doses, form, volumes):
    assert DVH(doses, volumes, form=form, dose_unit=unit, volume_unit="cc").metric("V20") == 75


def test_geud_with_zero_doses_and_extreme_exponents():
    names = ["gEUD(-10)", "gEUD(0)", "gEUD(2)"]
    assert voxels([0, 10]).metrics(names) == pytest.approx([0, 0, 50**0.5])
    assert voxels([0]).metrics(names).tolist() == [0, 0, 0]
    extremes = voxels([1e-3, 80]).metrics(["gEUD(-1000)", "gEUD(1000)"])
    assert extremes == pytest.approx([1e-3 * 2**0.001, 80 / 2**0.001])


def test_metrics_in_cc_need_enough_volume_and_a_known_one(example_a):
    assert np.isnan(example_a.metric("D201cc"))
    relative = DVH([5], [100], form="differential", dose_unit="Gy", volume_unit="%")
    with pytest.raises(InputError, match="'D2cc' needs the volume in cc"):
        relative.metric("D2cc")


@pytest.mark.parametrize("name", ["", "V95%", "D101", "MOH0", "V-5", "gEUD", "cEUD(2)", "D2Gy"])
def test_unknown_metrics_are_refused(example_a, name):
    with pytest.raises(InputError, match="metric"):
        example_a.metric(name)


@pytest.mark.parametrize(
    ("doses", "volumes", "options", "cause"),
    [
        ([0, 1, 2], [5, 6, 0], {"form": "cumulative"}, "rises from 5 to 6 at 1 Gy"),
        ([0, 2, 1], [5, 4, 0], {"form": "cumulative"}, "1 Gy follows 2 Gy"),
        ([0, 1], [5, -1], {}, r"negative \(-1 at 1 Gy\)"),
        ([-1, 1], [5, 1], {}, "dose is negative"),
        ([0, 1], [5, np.nan], {}, "missing"),
        ([0, 1], [0, 0], {}, "Every volume is zero"),
        ([0, 1], [5], {}, "one volume for each dose"),
        ([0, 1], [5, 1], {"dose_unit": "%"}, "no prescription"),
        ([0, 1], [0.5, 0.5], {"volume_unit": "%"}, "covers 1% of the volume"),
        ([0, 1], [5, 1], {"dose_unit": "rad"}, "dose_unit must be one of"),
    ],
)
def test_impossible_curves_are_refused(doses, volumes, options, cause):
    with pytest.raises(InputError, match=cause):
        DVH(doses, volumes, **IN_GY_AND_CC | options)
