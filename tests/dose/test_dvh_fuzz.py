"""Damaged text gives a valid DVH or an InputError that names the file, and nothing else."""

import random

import numpy as np
import pytest

from foldwise.dose import read_cohort
from foldwise.errors import InputError

TABLES = [
    "Patient ID,Structure,Dose [Gy],Volume [cc],volumeRel\n"
    + "".join(f"{p},Lung,{d},{4 - d},{100 - 25 * d}\n" for p in "12" for d in range(5)),
    "Lung\t\tCord\nDose (Gy)\tVolume (cc)\tDose (Gy)\tVolume (cc)\n"
    "0\t9\t0\t3\n1\t4\t1\t0\n2\t0\t\t\n",
    "Dose;Lung;Cord\n[%] 1,0;[%] 20,5;[%] 3,0\n0;100;100\n50;40,5;10\n100;0;0\n",
    "Lung Dose (Gy),Lung Value (% of 9.0 cc),\n0,100\n1,30\n2,0\n",
]
TOKENS = [*'\n\r\t ,;:"[]()%/-.0', "", "nan", "inf", "1e999", "1e-320", "²", "Dose", "\nStructure:"]


def damaged(text, rng):
    for _ in range(rng.randint(1, 3)):
        lines = text.splitlines(keepends=True) or [""]
        at, line = rng.randint(0, len(text)), rng.randrange(len(lines))
        text = rng.choices(
            [
                text[:at] + rng.choice(TOKENS) + text[at + rng.randrange(6) :],
                "".join([*lines[:line], rng.choice(["", *lines]), *lines[line + 1 :]]),
                text[:at],
            ],
            weights=[6, 3, 1],
        )[0]
    return text


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(len(TABLES) + 2))
def test_damaged_files(seed, write, eclipse_text):
    differential = eclipse_text(("Relative dose [%]", "dVolume / dDose [cm³ / %]"))
    text, rng, errors = [*TABLES, eclipse_text(), differential][seed], random.Random(seed), []
    for _ in range(300):
        path = write(damaged(text, rng))
        try:
            cohort = read_cohort(path, form="cumulative", prescription=40)
        except InputError as error:
            errors.append(str(error))
            continue
        for dvh in (dvh for dvhs in cohort.values() for dvh in dvhs.values()):
            low, mean, high = dvh.metrics(["min", "mean", "max"])
            assert 0 <= low <= mean + 1e-9 <= high + 2e-9 < np.inf
            assert dvh.volumes.min() > 0
    assert 0 < len(errors) < 300
    assert all(path.name in error for error in errors)
