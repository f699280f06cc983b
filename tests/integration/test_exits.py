"""A program that has finished its parallel work has a whole profile, however it leaves."""

import signal
import sys

import pytest

from harness import assert_figures, build, profile, warns
from onetbb import SYSTEM, Setup

UNSAMPLED = ["--no-sample"]  # samples would stand in for the last stretch


@pytest.fixture
def program():
    return build("exits.c")


@pytest.mark.timing
@pytest.mark.parametrize("way", [
    "exit", "iso_exit", "quick_exit", "execv", "execvp", "execl", "execlp", "execve", "execvpe",
    "execle", "fexecve", "execveat", "daemon", "handler",
])
def test_leaving_after_the_work(program, way):
    result = profile(program, f"by_{way}", status=0 if way == "daemon" else 3, options=UNSAMPLED)
    assert result["complete"]
    assert_figures(result, 150, 60)


@pytest.mark.timing
@pytest.mark.parametrize("compiler, threads", [("clang", 1), ("clang", 8), ("gcc", 2)])
def test_idle_workers_are_not_unfinished(compiler, threads):
    result = profile(build("exits.c", compiler), "by_exit", status=3, threads=threads)
    assert result["complete"]
    assert_figures(result, 150, 60)


def test_onetbb_worker_ends_its_task_before_a_sudden_exit():
    result, _ = Setup("g++", 3).record(SYSTEM.build("tbb-loading.cpp"), "held_at_sudden_exit")
    assert result["complete"]


@pytest.mark.parametrize("threads", [1, 2])
def test_handler_that_leaves_inside_a_region(program, threads):
    assert not profile(program, "interrupted", status=3, threads=threads)["complete"]


@pytest.mark.timing
@pytest.mark.parametrize("case", ["exec_fails", "vforks"])
def test_recording_goes_on_in_a_process_that_stays(program, case):
    result = profile(program, case, options=UNSAMPLED)
    assert result["complete"] and result["tasks"] == 8
    assert_figures(result, 300, 120)


def test_failed_exec_is_no_end(program):
    result = profile(program, "exec_fails_then_killed", status=128 + signal.SIGKILL)
    assert not result["complete"] and warns(result, "killed by signal 9")


@pytest.mark.timing
def test_child_that_leaves_just_after_the_command(program):
    result = profile(program, "child_leaves_last", options=UNSAMPLED)
    assert result["complete"]
    assert_figures(result, 150, 60)


@pytest.mark.timing
def test_idle_worker_that_its_program_ends(program):
    result = profile(program, "dismisses_idle")
    assert result["complete"]
    assert_figures(result, 150, 60)


def test_folded_worker_that_its_program_ends(program):
    result = profile(program, "dismisses_folded", options=["--max-size", "1M"])
    assert result["complete"] and warns(result, "folded") and result["tasks"] == 1000004


@pytest.mark.parametrize("case, how", [
    ("dismisses_busy", {}),
    ("dismisses_one_that_dies", {}),
    ("dismisses_and_fails", {"status": 3}),
    ("dismisses_idle", {"options": UNSAMPLED}),
])
def test_worker_that_may_have_been_cut_short(program, case, how):
    assert not profile(program, case, **how)["complete"]


def test_program_that_a_script_ends(program):
    assert not profile("sh", "-c", '"$0" asks_to_be_killed; true', program)["complete"]


POOL = """
import ctypes, multiprocessing, sys

def call(unused):
    ctypes.CDLL(sys.argv[1]).main(2, (ctypes.c_char_p * 2)(b"", b"work"))

with multiprocessing.get_context("fork").Pool(2) as pool:
    pool.map(call, range(2), 1)
    exec(sys.argv[2])
"""


@pytest.mark.parametrize("ending", ["pass", "pool.close(); pool.join()"])
def test_python_pool(ending):
    library = build("exits.c", "clang", "-shared", "-fPIC")
    result = profile(sys.executable, "-c", POOL, library, ending)
    assert result["complete"] and all(row["complete"] for row in result["processes"])
