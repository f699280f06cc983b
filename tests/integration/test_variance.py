"""A disturbed run shows when and why, and a program's own changes are not blamed on the machine."""

import contextlib
import os
import subprocess
import time

import pytest
from harness import MS, PARSPAN, ask, build, new_folder, record, run, warns

pytestmark = pytest.mark.timing

SOURCE = "steps.c"
CPU = str(max(os.sched_getaffinity(0)))


def variance(case, *options):
    env = {"RUN_MS": 1500}
    return ask("variance", record(build(SOURCE), case, threads=1, options=options, env=env))


@contextlib.contextmanager
def running(folder, run_ms, *options):
    command = [PARSPAN, "record", "-o", folder, "--threads", "1", *options, "--"]
    command += ["taskset", "-c", CPU, build(SOURCE), "steady"]
    env = os.environ | {"RUN_MS": str(run_ms)}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as launcher:
        assert launcher.stdout.readline() == "started\n"
        yield launcher


def disturb(seconds):
    hog = ["timeout", str(seconds), "taskset", "-c", CPU, "sh", "-c", "while :; do :; done"]
    for process in [subprocess.Popen(hog) for _ in range(3)]:
        process.wait()


def covers(episodes, cause, start_ms, end_ms):
    return any(
        e["cause"] == cause and e["start_ns"] <= start_ms * MS and e["end_ns"] >= end_ms * MS
        for e in episodes
    )


def test_a_neighbour_is_found_while_the_program_runs():
    folder = new_folder() / "profile"
    with running(folder, 2000):
        time.sleep(0.4)
        disturb(0.8)
        live = ask("variance", folder)
    assert not live["complete"] and covers(live["episodes"], "off-cpu", 700, 1000)
    result = ask("variance", folder)
    assert result["status"] == "disturbed" and result["episodes"][0]["threads"] == [0]
    assert result["coverage"] > 0.8 and result["fixed_work"] == "assumed"
    assert max(result["map"][0]["slowdown"][25:40]) > 2
    assert "waiting for a CPU" in run(PARSPAN, "variance", folder).stdout


def test_a_neighbour_is_found_in_a_folded_profile():
    folder = new_folder() / "profile"
    with running(folder, 2000, "--max-size", "1M", "--events", "page-faults"):
        time.sleep(1)
        disturb(0.8)
    result = ask("variance", folder)
    assert warns(result, "was folded") and covers(result["episodes"], "off-cpu", 1300, 1600)


def test_more_work_is_not_blamed_on_the_machine():
    result = variance("has_a_heavy_phase")
    assert covers(result["unconfirmed"], "unconfirmed", 650, 850)
    assert not [e for e in result["episodes"] if e["cause"] != "off-cpu" and e["slowdown"] > 3]
    assert result["status"] != "steady"


def test_a_run_without_sensors_is_not_called_healthy():
    result = variance("varies_at_random")
    assert result["status"] != "steady" and "nothing to use as a sensor" in result["verdict"]
    assert not [e for e in result["episodes"] if e["cause"] != "off-cpu"]


def test_page_faults_are_named_where_they_were_counted():
    result = variance("loses_its_pages", "--events", "page-faults")
    assert covers(result["episodes"], "page-faults", 650, 850)
