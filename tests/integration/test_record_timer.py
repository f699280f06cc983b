"""A program cannot tell that the timer samples it, and is sampled whatever it does with signals."""

import pytest

from harness import PARSPAN, build, new_folder, record, run
from stored import Samples

pytestmark = pytest.mark.timing

TIMER = ["--sampler", "timer"]


@pytest.fixture
def program():
    return build("signals.c")


def samples_of_unchanged(program, case):
    folder = new_folder() / "profile"
    plain = run(program, case, env={"OMP_NUM_THREADS": 2})
    done = run(PARSPAN, "record", "-o", folder, "--threads", 2, *TIMER, program, case)
    assert plain.stdout and (done.stdout, done.stderr) == (plain.stdout, plain.stderr)
    return Samples(folder)


@pytest.mark.parametrize("case", [
    "unblocks_to_sleep", "blocks_by_system_call", "suspends", "inherits", "awaits", "restarts",
    "resets_real_time", "sets_user", "is_killed", "asks_for_stack", "fills_own_stack",
    "has_large_stack", "drops_own_stack", "has_deep_handler",
])
def test_program_is_unchanged_and_sampled(program, case):
    samples = samples_of_unchanged(program, case)
    assert samples.within("works") and not samples.gave_way


def test_program_gets_the_signal_that_it_takes_by_system_call(program):
    assert samples_of_unchanged(program, "resets_every_signal").gave_way


def test_sampling_goes_on_when_the_first_thread_is_not_followed(program):
    home = new_folder()
    (home / "libmpi.so").write_bytes(build("signals.c", "clang", "-shared", "-fPIC").read_bytes())
    assert Samples(record(program, "starts_helper", options=TIMER, cwd=home)).within("works")


def test_loop_is_charged_for_its_short_system_calls(program):
    samples = Samples(record(program, "makes_short_calls", options=TIMER))
    assert samples.within("alternates") > 750


def test_long_system_call_is_not_charged_to_what_follows(program):
    folder = new_folder() / "profile"
    done = run(PARSPAN, "record", "-o", folder, *TIMER, program, "makes_long_call")
    call_ms, rest_ms = map(float, done.stdout.split())
    assert rest_ms / 2 < sum(Samples(folder).ms.values()) < rest_ms + call_ms / 2
