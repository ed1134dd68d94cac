"""DVH metrics beside dicompyler-core, and the time to read a cohort."""

import time

import numpy as np
import pytest

from foldwise.dose import DVH, dvh_features, read_cohort

N_PATIENTS = 1000
EDGES = np.arange(801) / 10  # In Gy.


def cumulative_curve(rng):
    """Return the cc at or above each edge, for an organ whose every bin holds some volume."""
    density = np.exp(-(((EDGES[:-1] - rng.uniform(10, 60)) / rng.uniform(15, 40)) ** 2))
    return np.append(density[::-1].cumsum()[::-1], 0) * rng.uniform(50, 2000) / density.sum()


def test_200_metrics_for_1000_patients(benchmark, capsys):
    peer = pytest.importorskip("dicompylercore.dvh")
    rng = np.random.default_rng(0)
    curves = [cumulative_curve(rng) for _ in range(N_PATIENTS)]
    doses = [f"D{x}" for x in range(1, 100)] + [f"D{x}cc" for x in range(1, 22)]
    volumes = [f"V{x}Gy" for x in range(80)]

    histograms = [peer.DVH(curve[:-1], EDGES, dvh_type="cumulative") for curve in curves]
    start = time.perf_counter()
    theirs = np.array([[h.statistic(name).value for name in doses + volumes] for h in histograms])
    peer_seconds = time.perf_counter() - start

    units = {"form": "cumulative", "dose_unit": "Gy", "volume_unit": "cc"}
    cohort = {str(n): {"Organ": DVH(EDGES, curve, **units)} for n, curve in enumerate(curves)}
    ours = benchmark(dvh_features, cohort, doses + [f"{name}cc" for name in volumes]).to_numpy()

    # The peer reports a bin's nearest edge, and foldwise its centre.
    assert ours.shape == (N_PATIENTS, 200)
    np.testing.assert_allclose(ours[:, : len(doses)], theirs[:, : len(doses)], atol=0.05 + 1e-9)
    np.testing.assert_allclose(ours[:, len(doses) :], theirs[:, len(doses) :], atol=1e-6)
    seconds = benchmark.stats["median"]
    with capsys.disabled():
        print(f"\nfoldwise {seconds:.4f} s, dicompyler-core {peer_seconds:.2f} s: ", end="")
        print(f"{peer_seconds / seconds:.0f}x (target 100x)")


def test_reading_1000_eclipse_exports(benchmark, tmp_path, capsys):
    rng = np.random.default_rng(0)
    curves = [cumulative_curve(rng) for _ in range(10)]
    text = "Type: Cumulative Dose Volume Histogram\r\n"
    for n, curve in enumerate(curves):
        text += (
            f"\r\nStructure: Organ{n}\r\n\r\nDose [Gy] Relative dose [%] Structure Volume [cm³]\r\n"
        )
        text += "".join(
            f"{d:17g}{d / 0.7:20g}{v:26g}\r\n" for d, v in zip(EDGES, curve, strict=True)
        )
    files = [tmp_path / f"{n}.txt" for n in range(N_PATIENTS)]
    files[0].write_bytes(text.encode())
    for file in files[1:]:
        file.hardlink_to(files[0])

    start = time.perf_counter()
    read_cohort(files[: N_PATIENTS // 4], file_ids=True)
    quarter_seconds = time.perf_counter() - start
    cohort = benchmark.pedantic(read_cohort, [files], {"file_ids": True})

    assert len(cohort) == N_PATIENTS
    means = [np.trapezoid(curve, EDGES) / curve[0] for curve in curves]
    assert [dvh.metric("mean") for dvh in cohort["999"].values()] == pytest.approx(means, rel=1e-5)
    seconds = benchmark.stats["median"]
    with capsys.disabled():
        print(f"\n250 exports of {len(text) / 1e6:.2f} MB {quarter_seconds:.2f} s, ", end="")
        print(f"1,000 {seconds:.2f} s: {seconds / quarter_seconds:.1f}x (linear is 4x)")
