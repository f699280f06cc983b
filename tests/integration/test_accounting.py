"""The clocks, and the report's account of the run that the user saw."""

import json
import os

import pytest

from harness import (
    MS, PARSPAN, assert_figures, build, is_near, new_folder, profile, rows_at, run, warns,
)

SOURCE = "behaviour_blocking.c"
BLOCKED = "critical path was blocked"


@pytest.fixture
def program():
    return build(SOURCE)


def cycles_check():
    checks = json.loads(run(PARSPAN, "doctor", "--format", "json").stdout)["checks"]
    return next(check for check in checks if check["name"] == "cycles clock")


def on_one_cpu():
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


@pytest.mark.timing
def test_auto_clock_agrees_with_doctor(program):
    result = profile(program, "eight_tasks")
    has_cycles = cycles_check()["status"] == "ok"
    assert result["clock"] == ("cycles" if has_cycles else "cpu")
    assert (result["clock_reason"] is None) == has_cycles
    assert_figures(result, 240, 30)


def test_cycles_clock_counts_or_is_refused(program):
    argv = ["run", "--clock", "cycles", "--format", "json", "--", program, "eight_tasks"]
    here = new_folder()
    done = run(PARSPAN, *argv, status=None, cwd=here)
    if done.returncode == 0:
        result = json.loads(done.stdout)
        assert result["clock"] == "cycles" and result["work_cycles"] > result["span_cycles"] > 0
    else:
        assert done.returncode == 1 and cycles_check()["status"] == "limited"
        assert "--clock cpu" in done.stderr and done.stderr.count("\n") == 1
        assert os.listdir(here) == []


@pytest.mark.timing
def test_cpu_clock_leaves_sleep_out_and_says_so(program):
    result = profile(program, "serial_sleep", options=["--clock", "cpu"])
    assert result["clock"] == "cpu"
    assert_figures(result, 240, 30)
    assert 270 * MS <= result["blocked_ns"] <= result["elapsed_ns"] - result["span_ns"] / 2
    assert warns(result, BLOCKED) and "asleep" in result["verdict"]
    assert result["speedup_ceiling"] < 2


@pytest.mark.timing
def test_wall_clock_counts_sleep_as_work(program):
    result = profile(program, "serial_sleep", threads=1, options=["--clock", "wall"])
    assert result["clock"] == "wall" and warns(result, "counts that as work")
    assert result["span_ns"] >= 320 * MS
    assert 520 * MS <= result["work_ns"] <= result["elapsed_ns"] * 1.01


@pytest.mark.timing
def test_waiting_for_input_is_blocked_time(program):
    script = f"'{program}' reads_input"
    result = profile("sh", "-c", f"sleep 1.5 | {script}")
    assert_figures(result, 240, 30)
    assert result["blocked_ns"] >= 100 * MS and warns(result, BLOCKED)


@pytest.mark.timing
def test_long_sleep_off_the_cpu_critical_path_is_found(program):
    result = profile(program, "long_sleep_beside_work")
    assert_figures(result, 60, 60)
    (sleeper,) = rows_at(result["sites"], SOURCE, "sleeper")
    assert sleeper["blocked_ns"] >= 270 * MS and warns(result, BLOCKED)


@pytest.mark.timing
@pytest.mark.parametrize("case", ["short_sleep_beside_work", "background_sleeper"])
def test_sleep_that_holds_nothing_up_is_not_blamed(program, case):
    result = profile(program, case)
    assert result["blocked_ns"] < 20 * MS and "asleep" not in result["verdict"]


@pytest.mark.timing
@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_more_threads_than_cpus(compiler):
    result = profile(build(SOURCE, compiler), "eight_tasks", threads=8, preexec_fn=on_one_cpu)
    assert_figures(result, 240, 30)
    assert warns(result, "8 threads on the 1 CPU") and result["cpu_wait_ns"] > 100 * MS
    assert not warns(result, BLOCKED)
    assert result["speedup"] <= 1.05


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
@pytest.mark.parametrize("how", [
    {"preexec_fn": on_one_cpu},
    {"env": {"OMP_PROC_BIND": "master", "OMP_PLACES": "threads"}},
], ids=["of the process", "of its threads"])
def test_affinity_mask_is_named(program, how):
    result = profile(program, "eight_tasks", **how)
    assert result["machine"]["affinity_cpus"] == 1 < result["machine"]["hardware_threads"]
    assert warns(result, "affinity masks")


@pytest.mark.timing
def test_one_thread_accounts_for_its_elapsed_time(program):
    result = profile(program, "eight_tasks", threads=1)
    assert is_near(result["work_ns"], 240) and result["elapsed_ns"] >= result["work_ns"] * 0.99
    one_core_ns = result["forecast"]["one_core_ns"]
    assert result["speedup"] == pytest.approx(one_core_ns / result["elapsed_ns"])
    assert not warns(result, "granted") and not warns(result, BLOCKED)


def test_time_outside_the_process_is_named(program):
    result = profile("sh", "-c", f"sleep 0.5; '{program}' eight_tasks")
    assert warns(result, "The whole command took")


def test_limit_below_the_threads_asked_for_is_named(program):
    result = profile(program, "eight_tasks", threads=4, env={"OMP_THREAD_LIMIT": 2})
    assert result["largest_team"] == 2 and warns(result, "--threads asked for 4")
