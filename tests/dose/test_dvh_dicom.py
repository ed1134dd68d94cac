import sys

import numpy as np
import pytest

from foldwise.dose import read_cohort, read_dvhs
from foldwise.errors import InputError

pydicom = pytest.importorskip("pydicom")


def dataset(**elements):
    item = pydicom.Dataset()
    item.update(elements)
    return item


def save(path, uid, **elements):
    path.parent.mkdir(exist_ok=True)
    file = dataset(SOPClassUID="1.2.3", SOPInstanceUID=uid, PatientID="007", PatientName="Roe^Alex")
    file.update(elements)
    file.save_as(path, implicit_vr=True, enforce_file_format=True)
    return path


def export(folder, curves=([200, 120, 60, 20], [30, 15]), dose=(), **changes):
    """Write a structure set, and an RT Dose with bins of 10 Gy."""
    rois = [dataset(ROINumber=4, ROIName="Lung"), dataset(ROINumber=2, ROIName="Cord")]
    save(folder / "structures" / "RS", "1.1", Modality="RTSTRUCT", StructureSetROISequence=rois)
    save(folder / "RS.dcm", "1.1", Modality="RTSTRUCT", StructureSetROISequence=rois)
    items = [
        dataset(
            DVHReferencedROISequence=[dataset(ReferencedROINumber=roi.ROINumber)],
            DVHType="CUMULATIVE",
            DoseUnits="GY",
            DVHVolumeUnits="CM3",
            DVHDoseScaling=0.5,
            DVHNumberOfBins=len(curve),
            DVHData=[value for volume in curve for value in (20, volume)],
        )
        for roi, curve in zip(rois, curves, strict=True)
    ]
    for item in items:
        item.update(changes)
    reference = [dataset(ReferencedSOPInstanceUID="1.1")]
    elements = {"DVHSequence": items, "ReferencedStructureSetSequence": reference} | dict(dose)
    return save(folder / "RD.dcm", "1.2", Modality="RTDOSE", **elements)


def test_cumulative_differential_and_relative_dvhs(tmp_path, assert_lung_and_cord):
    assert_lung_and_cord(read_dvhs(export(tmp_path)))
    path = export(tmp_path, ([80, 60, 40, 20], [15, 15]), DVHType="DIFFERENTIAL")
    assert_lung_and_cord(read_dvhs(path))
    path = export(tmp_path, DoseUnits="RELATIVE", DVHDoseScaling=1.25)
    assert_lung_and_cord(read_dvhs(path, dose_unit="%", prescription=40))


def test_the_structure_set_may_lie_in_another_folder(tmp_path, assert_lung_and_cord):
    path = export(tmp_path)
    (tmp_path / "RS.dcm").unlink()
    assert_lung_and_cord(read_cohort(tmp_path)["007"])
    with pytest.raises(InputError, match=r"RD.dcm: The structure set .* is missing"):
        read_dvhs(path)


def test_a_dvh_of_several_regions_is_named_after_them_all(tmp_path):
    path = export(tmp_path)
    dose = pydicom.dcmread(path)
    excluded = dataset(ReferencedROINumber=2, DVHROIContributionType="EXCLUDED")
    dose.DVHSequence[0].DVHReferencedROISequence.insert(0, excluded)
    dose.save_as(path)
    assert list(read_dvhs(path)) == ["Lung - Cord", "Cord"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"DoseUnits": "RELATIVE"}, "'Lung', 'Cord': Doses are relative"),
        ({"DVHType": "NATURAL"}, "A natural DVH"),
        ({"DoseType": "ERROR"}, "dose differences"),
        ({"DVHNumberOfBins": 4}, "'Cord': The DVH's data are incomplete"),
        ({"dose": {"DVHSequence": []}}, "holds no DVHs"),
    ],
)
def test_unusable_dvhs_are_refused(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        read_dvhs(export(tmp_path, **changes), dose_unit="Gy")


def test_one_beam_does_not_pass_for_the_plan(tmp_path):
    path = export(tmp_path, dose={"DoseSummationType": "BEAM"})
    with pytest.warns(UserWarning, match="BEAM dose"), pytest.raises(InputError, match="No DVH"):
        read_dvhs(path)


def test_a_cut_off_file_is_refused(tmp_path):
    path = export(tmp_path)
    data = path.read_bytes()
    for end in range(0, len(data) - 1, 3):
        path.write_bytes(data[:end])
        with pytest.raises(InputError, match=r"RD\.dcm"):
            read_dvhs(path)


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    path = export(tmp_path)
    monkeypatch.setitem(sys.modules, "pydicom", None)
    with pytest.raises(InputError, match=r"foldwise\[dicom\]"):
        read_dvhs(path)


def test_real_dvhs_agree_with_dicompyler(public_data):
    peer = pytest.importorskip("dicompylercore.dvh")
    folder = public_data / "dvh" / "dicom_breast"
    dvhs, dose = read_dvhs(folder / "rtdose.dcm"), pydicom.dcmread(folder / "rtdose.dcm")
    rois = pydicom.dcmread(folder / "rtss.dcm").StructureSetROISequence
    numbers = {roi.ROIName: roi.ROINumber for roi in rois}
    assert set(numbers) - set(dvhs) == {"Areola"}
    for name, dvh in dvhs.items():
        theirs = peer.DVH.from_dicom_dvh(dose, numbers[name])
        assert dvh.metrics(["mean", "volume"]) == pytest.approx([theirs.mean, theirs.volume])
        doses = np.arange(0, 15, 0.05).round(2)
        volumes = [theirs.statistic(f"V{dose}Gy").value for dose in doses]
        assert dvh.metrics(f"V{dose}cc" for dose in doses) == pytest.approx(volumes, abs=1e-7)
        # It reports the nearest edge of a bin of 0.01 Gy, and foldwise the bin's centre.
        names = [f"D{x}" for x in range(1, 100)]
        edges = [theirs.statistic(name).value for name in names]
        assert dvh.metrics(names) == pytest.approx(edges, abs=0.005 + 1e-9)
