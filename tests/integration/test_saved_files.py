"""Files that the user saves in a profile's folder keep their paths through later recordings."""

import os

import pytest

from harness import PARSPAN, build, new_folder, report, run
from test_mpi import mpirun, need, program

NAMES = ["report.txt", "stacks.fold", "report.part", "nightly.job"]


def save(folder, *names):
    for name in names:
        run(PARSPAN, "report", folder, "-o", folder / name)
    return {folder / name: (folder / name).read_text() for name in names}


def assert_kept(saved, folder):
    assert {path: path.read_text() for path in saved} == saved
    assert sorted(os.listdir(folder.parent)) == ["profile", "profile.old"]
    assert report(folder)["complete"] and report(f"{folder}.old")["complete"]


def record(folder, runs, case="brief", **how):
    run(PARSPAN, "record", "-o", folder, "--repeat", runs, build("behaviour.c"), case, **how)


def test_through_rotations_repetitions_and_failures():
    folder = new_folder() / "profile"
    record(folder, 3)
    record(folder, 2)
    saved = save(folder, *NAMES, "run-2/report.txt")
    saved |= save(folder.with_suffix(".old"), "report.txt", "run-3/report.txt")
    for runs in 1, 3, 1, 2:
        record(folder, runs)
        assert_kept(saved, folder)
        record(folder, 2, "serial", status=None)
        assert_kept(saved, folder)
        assert len(list(folder.rglob("parspan-run"))) == runs


def test_a_report_that_the_shell_saves_during_the_run():
    folder = new_folder() / "profile"
    record(folder, 1)
    script = '"$0" run -o "$1" "$2" brief > "$1/report.txt"'
    for _ in range(3):
        run("sh", "-c", script, PARSPAN, folder, build("behaviour.c"))
        assert "Span" in (folder / "report.txt").read_text()


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_under_mpi(mpi):
    folder = new_folder() / "profile"
    job = [*mpirun(need(mpi)), PARSPAN, "record", "--threads", 1, "-o", folder, program(mpi)]
    run(*job, "barrier")
    saved = save(folder, *NAMES)
    for _ in range(3):
        run(*job, "barrier")
        assert_kept(saved, folder)
        assert len(report(folder)["processes"]) == 2
