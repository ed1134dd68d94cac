import numpy as np
import pytest

from foldwise.dose import DVH

# Volume in cc that receives each dose or more. Differenced, they put 40, 30, 20 and 10% of the
# lung at 5, 15, 25 and 35 Gy (mean 15), and half the cord at each of 5 and 15 Gy (mean 10).
DOSES = np.array([0.0, 10, 20, 30, 40])
CURVES = {"Lung": np.array([200.0, 120, 60, 20, 0]), "Cord": np.array([30.0, 15, 0, 0, 0])}


@pytest.fixture
def example_a():
    doses, volumes = [5, 15, 25, 45, 65], [80, 50, 40, 20, 10]
    return DVH(doses, volumes, form="differential", dose_unit="Gy", volume_unit="cc")


@pytest.fixture
def example_b():
    doses, volumes = [60, 70, 76, 80], [5, 15, 20, 10]
    return DVH(doses, volumes, form="differential", dose_unit="Gy", volume_unit="cc")


@pytest.fixture
def write(tmp_path):
    def write(text, name="dvh.txt", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.fixture
def assert_lung_and_cord():
    def check(dvhs):
        assert list(dvhs) == ["Lung", "Cord"]
        np.testing.assert_allclose(dvhs["Lung"].doses, [5, 15, 25, 35])
        np.testing.assert_allclose(dvhs["Lung"].volumes, [0.4, 0.3, 0.2, 0.1])
        assert dvhs["Cord"].metrics(["mean", "max", "volume"]) == pytest.approx([10, 15, 30])

    return check


@pytest.fixture
def eclipse_text():
    """Lay the curves out as Eclipse does. 32 Gy is prescribed to 80%, so 100% is 40 Gy."""

    def eclipse_text(
        headings=("Dose [cGy]", "Relative dose [%]", "Ratio of Total Structure Volume [%]"),
        patient="007",
        plan="Plan1",
        names=("Lung", "Cord"),
    ):
        is_differential = "dVolume" in headings[-1]
        doses = DOSES[:-1] + 5 if is_differential else DOSES
        lines = [
            f"Patient Name         : Roe, Alex ({patient})",
            f"Patient ID           : {patient}",
            f"Type                 : {'Differential' if is_differential else 'Cumulative'} "
            "Dose Volume Histogram",
            f"\nPlan: {plan}\nPrescribed dose [cGy]: 3200.0\n% for dose (%): 80.0",
        ]
        for name, curve in zip(names, [*CURVES.values()] * 2, strict=False):
            columns = {
                "Dose [cGy]": doses * 100,
                "Dose [Gy]": doses,
                "Relative dose [%]": doses * 2.5,
                "Ratio of Total Structure Volume [%]": 100 * curve / curve[0],
                "Structure Volume [cm³]": curve,
                "dVolume / dDose [cm³ / cGy]": -np.diff(curve) / 1000,
                "dVolume / dDose [cm³ / %]": -np.diff(curve) / 25,
            }
            lines += [
                f"\nStructure: {name}\nPlan: {plan}\nCourse: C1\nVolume [cm³]: {curve[0]:.1f}",
                f"Max Dose [cGy]: {100 * DOSES[curve > 0][-1] + 900:.1f}\n",
                " ".join(headings),
            ]
            rows = zip(*(columns[heading] for heading in headings), strict=True)
            lines += ["".join(f"{value:18g}" for value in row) for row in rows]
        return "\n".join(lines) + "\n\n"

    return eclipse_text
