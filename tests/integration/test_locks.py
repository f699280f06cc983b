"""Locks add no edges but bound the speed-up; the program's own threads are spawned and joined."""

import pytest

from harness import MS, is_near, warns
from openmp import assert_figures, row_at, setups

pytestmark = pytest.mark.timing

SOURCE = "omp-locks.c"
KINDS = {
    "critical": "critical",
    "named_critical": "critical",
    "lock": "lock",
    "nest_lock": "lock",
    "mutex": "mutex",
    "write_lock": "rwlock",
}


def check_lock(setup, case):
    result = setup.profile(SOURCE, case)
    held = 30 * setup.threads
    assert_figures(result, held, 30)
    lock = row_at(result["locks"], SOURCE, case, KINDS[case])
    assert lock["count"] == setup.threads
    assert is_near(lock["held_ns"], held) and is_near(result["most_held_lock_ns"], held)
    assert (lock["wait_ns"] > 10 * MS) == (setup.threads > 1)
    assert result["speedup_ceiling"] < 1.5


def check_failed_test(setup):
    result = setup.profile(SOURCE, "test_lock")
    assert_figures(result, 70, 50)
    assert is_near(row_at(result["locks"], SOURCE, "test_lock")["held_ns"], 20)
    assert result["lock_wait_ns"] < 10 * MS


@setups(threads=(1, 4))
@pytest.mark.parametrize("case", KINDS)
def test_held_and_waiting_time(setup, case):
    check_lock(setup, case)


@setups(threads=[2])
def test_failed_test_is_not_a_wait(setup):
    check_failed_test(setup)


@setups(threads=[3])
def test_readers_do_not_bound_the_speedup(setup):
    result = setup.profile(SOURCE, "read_lock")
    assert is_near(row_at(result["locks"], SOURCE, "read_lock")["held_ns"], 90)
    assert result["speedup_ceiling"] > 2


@setups()
def test_creating_and_joining_threads_are_edges(setup):
    result = setup.profile(SOURCE, "threads_with_regions")
    assert_figures(result, 120, 60, serial_ms=40)
    threads = row_at(result["sites"], SOURCE, "create")
    assert (threads["kind"], threads["count"]) == ("thread", 2)


@setups(threads=[2])
def test_sleeping_pool_follows_the_region_that_releases_it(setup):
    result = setup.profile(SOURCE, "sleeping_pool")
    assert_figures(result, 70, 50)
    assert row_at(result["sites"], SOURCE, "create")["basis"] == "as-scheduled"


@setups(threads=[2])
def test_spinning_pool_is_marked_as_not_modelled(setup):
    result = setup.profile(SOURCE, "spinning_pool")
    assert row_at(result["sites"], SOURCE, "create")["basis"] == "lower-bound"
    assert result["basis"] == "lower-bound" and warns(result, "not modelled")
