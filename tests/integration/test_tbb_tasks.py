"""oneTBB's tasks give the program's own work and span on any number of threads."""

import pytest

from harness import warns
from onetbb import SYSTEM, Setup, assert_figures, both_versions, everywhere, only_run_with, setups

SOURCE = "tbb-tasks.cpp"

# Work and span in milliseconds, and the number of tasks.
FIGURES = {
    "recursive": (180, 40, 7),
    "interleaved": (120, 80, 2),
    "shared_context": (120, 80, 2),
    "deferred": (120, 80, 2),
    "run_and_wait": (120, 80, 4),
    "adds_to_own_group": (100, 80, 2),
    "adds_to_other_group": (140, 100, 2),
    "two_waiters": (140, 100, 4),
    "empty_groups": (160, 40, 6),
    "misleading_captures": (120, 100, 5),
    "invoke_nested": (220, 80, 11),
    "arenas": (140, 80, 2),
    "enqueued_handle": (80, 60, 1),
    "isolated": (160, 60, 4),
    "resumed_by_task": (80, 60, 1),
    "cancelled": (60, 60, 5),
    "thrown": (140, 120, 9),
}
INVOKED = {"invoke_joins_all": (180, 180, 53), "invoke_2_to_7": (540, 120, 27)}
# The program's own threads could signal each other unseen.
WITH_THREADS = {"user_threads": (200, 60, 3), "full_arena": (240, 60, 3), "suspended": (100, 80, 2)}


def check(setup, case, basis="exact"):
    work, span, tasks = (FIGURES | INVOKED | WITH_THREADS)[case]
    result = setup.profile(SOURCE, case)
    assert_figures(result, work, span)
    assert (result["tasks"], result["basis"]) == (tasks, basis)
    return result


@pytest.mark.timing
@everywhere
@pytest.mark.parametrize("case", FIGURES)
def test_tasks(setup, case):
    check(setup, case)


@pytest.mark.timing
@both_versions
@pytest.mark.parametrize("case", INVOKED)
def test_invoke_with_each_number_of_functions(setup, case):
    check(setup, case)


@pytest.mark.timing
@everywhere
@pytest.mark.parametrize("case", WITH_THREADS)
def test_user_threads(setup, case):
    check(setup, case, "lower-bound")


@pytest.mark.timing
@setups(others=[only_run_with])
@pytest.mark.parametrize("case", ["shared_context", "deferred", "invoke_nested", "thrown"])
def test_old_headers_on_a_new_library(setup, case):
    (runtime,) = check(setup, case)["runtimes"]
    assert runtime["path"].startswith(str(setup.library.resolve()))


@pytest.mark.timing
@both_versions
def test_nothing_is_seen_to_join_an_enqueued_task(setup):
    result = setup.profile(SOURCE, "enqueued")
    assert_figures(result, 60, 40)
    assert result["basis"] == "lower-bound" and warns(result, "enqueue()")


@pytest.mark.timing
@everywhere
@pytest.mark.parametrize("case, tasks", [("tiny_tasks", 46367), ("many_suspensions", 500)])
def test_no_task_is_lost(setup, case, tasks):
    result = setup.profile(SOURCE, case)
    assert (result["tasks"], result["basis"]) == (tasks, "exact")


def test_one_thread_starts_no_worker():
    assert Setup("g++", 1).profile(SOURCE, "recursive")["threads"] == 1


@pytest.mark.timing
def test_workers_without_a_task_are_not_missed():
    """Each spins for a while, which is no code of the program's."""
    result = Setup("g++", 64).profile(SOURCE, "misleading_captures")
    assert result["threads"] <= 6 and result["basis"] == "exact", result["warnings"]


def test_a_recursion_is_one_site():
    sites = SYSTEM.profile(SOURCE, "tiny_tasks")["sites"]
    assert [(s["function"], s["count"]) for s in sites if s["kind"] != "serial"] == [
        ("fibonacci", 46367)
    ]
