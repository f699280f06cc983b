"""The recorder's files never meet the program's."""

import os

import pytest

from harness import MS, PARSPAN, build, new_folder, profile, report, run


@pytest.fixture
def program():
    return build("descriptors.c", "clang", "-rdynamic")


def launch(program, case, *options):
    here = new_folder()
    done = run(PARSPAN, "record", *options, "--", program, case, cwd=here)
    result = report(here / "parspan.data")
    assert done.stderr == "" and result["complete"]
    return done.stdout, result


@pytest.mark.parametrize("case", ["closes_as_a_chunk_is_added", "closes_without_close_range"])
def test_chunk_stays_out_of_the_programs_file(program, case):
    output, result = launch(program, case)
    assert output == "0 bytes\n" and result["tasks"] == 100000


@pytest.mark.parametrize("options", [[], ["--sampler", "timer"], ["--events", "cpu-migrations"]],
                         ids=["usual", "timer", "migrations"])
def test_program_finds_no_trace(program, options):
    output, _ = launch(program, "looks_for_traces", *options)
    assert output == "alone 1, opened 1, here 0, signals 0, child -1\n"


def test_recording_goes_on_where_no_thread_can_be_made(program):
    assert launch(program, "may_start_no_more_threads")[1]["tasks"] == 200000


@pytest.mark.timing
def test_thread_that_sleeps_often_keeps_its_samples(program):
    """On one CPU, each sleep is followed by a switch to the thread that reads /proc."""
    cpu = min(os.sched_getaffinity(0))
    result = profile(program, "naps", preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
    assert result["samples"] > 25 and result["blocked_ns"] > 190 * MS


@pytest.mark.timing
def test_waiting_for_a_chunk_is_no_blocking(program):
    """The disk takes 200 ms in all."""
    assert profile(program, "waits_for_the_recorder")["blocked_ns"] < 100 * MS
