"""gcc's programs do on libgomp just what they do without parspan, and are measured there."""

import shutil

import pytest

from harness import build, new_folder, profile_unchanged, warns
from openmp import NEW_GCC, NEW_GFORTRAN, NEW_GXX, assert_figures, setups

SOURCE = "gnu-behaviour.c"
GCCS = ["gcc", NEW_GCC]
DECIDED = [
    "schedule", "many_teams", "taskloops", "undeferred_array", "allocator", "nested_lock",
    "many_events",
]
# Work and span in milliseconds.
FIGURES = {"scope": (60, 20), "target": (60, 20), "target_tasks": (60, 40), "old_loop": (60, 20)}


def observe(setup, case, **how):
    return profile_unchanged(setup.build(SOURCE), case, threads=setup.threads, **how)


@setups(GCCS, (1, 3))
@pytest.mark.parametrize("case", DECIDED)
def test_what_libgomp_decides(setup, case):
    observe(setup, case)


@setups(GCCS, (1, 3))
@pytest.mark.parametrize("case", ["dropped_tasks", "dropped_successors", "taskloops"])
def test_cancelled_tasks_are_dropped(setup, case):
    observe(setup, case, env={"OMP_CANCELLATION": "true"})


@pytest.mark.timing
@setups(GCCS)
@pytest.mark.parametrize("case", FIGURES)
def test_construct_that_libomp_lacks_for_gcc(setup, case):
    result = observe(setup, case)
    assert_figures(result, *FIGURES[case])
    assert result["basis"] == "exact"


@pytest.mark.timing
@setups([NEW_GCC])
def test_taskwait_that_does_not_wait(setup):
    assert_figures(observe(setup, "taskwait_nowait"), 60, 40)


@pytest.mark.timing
@setups(GCCS, (1, 2))
def test_waiting_for_room_in_the_queue_is_neither_work_nor_span(setup):
    result = observe(setup, "throttled_chains")
    assert 1.8 < result["parallelism"] < 2.05 and result["blocked_ns"] < 10e6


@pytest.mark.timing
@setups(["g++", NEW_GXX])
def test_copying_an_object_comes_before_its_task(setup):
    result = profile_unchanged(setup.build("gnu-objects.cpp"), threads=setup.threads)
    assert_figures(result, 150, 110)


@pytest.mark.timing
@setups(["gfortran", NEW_GFORTRAN], (1, 2))
def test_fortran(setup):
    result = profile_unchanged(setup.build("gnu-behaviour.f90"), threads=setup.threads)
    assert (result["tasks"], result["basis"]) == (5, "exact")
    assert sum(lock["count"] for lock in result["locks"] if lock["kind"] == "lock") == 4


def test_forked_child_gets_the_rest_of_its_loop():
    profile_unchanged(build(SOURCE, "gcc"), "fork_in_loop", threads=1)


def test_ends_of_threads_are_not_taken_for_threads_that_were_missed():
    env = {"OMP_WAIT_POLICY": "passive"}
    result = profile_unchanged(build(SOURCE, "gcc"), "changing_teams", env=env)
    assert not warns(result, "could not be followed")
    assert 3 <= result["threads"] < 250, "a thousand ran, and an ended one may wait long for a CPU"


def test_large_stack():
    profile_unchanged("sh", "-c", 'ulimit -s 131072; exec "$0" large_stack', build(SOURCE, "gcc"))


def test_empty_number_of_threads():
    profile_unchanged(build(SOURCE, "gcc"), "schedule", threads="")


def test_offloaded_region_goes_to_its_device_and_is_named():
    folder = new_folder()
    device = build("gnu-device.c", "gcc", "-shared", "-fPIC")
    shutil.copy(device, folder / "libgomp-plugin-nvptx.so.1")
    program = build("behaviour_target.c", "gcc")
    offloaded = profile_unchanged(program, env={"LD_LIBRARY_PATH": folder})
    assert warns(offloaded, "target regions are not measured")
    assert not warns(profile_unchanged(program), "not measured")


@pytest.mark.timing
def test_unknown_entry_point_is_passed_on_and_named():
    library = build("gnu-future.c", "gcc", "-shared", "-fPIC", "-DIS_LIBRARY")
    result = profile_unchanged(build("gnu-future.c", "gcc", library))
    assert warns(result, "GOMP_speculate") and result["basis"] == "lower-bound"
