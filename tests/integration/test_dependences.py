"""Edges come from the depend clauses, whether or not a task had to wait in this run."""

import pytest

from harness import is_near
from openmp import NEW_GCC, assert_figures, row_at, setups

pytestmark = pytest.mark.timing

SOURCE = "omp-dependences.c"

# Work and span in milliseconds.
FIGURES = {
    "diamond": (100, 60),
    "same_address_twice": (60, 60),
    "only_siblings": (80, 40),
    "mutexinoutset": (100, 60),
    "depobj": (60, 40),
    "taskwait_depend": (110, 60),
    "if_false": (110, 60),
    "if_false_mutexinoutset": (90, 60),
    "nested_waits": (80, 40),
}
NEW_TYPES = {"inoutset": (80, 60), "all_memory": (100, 60)}
DETACHED = {"early": (60, 40), "late": (80, 60), "foreign_thread": (80, 60)}


def check_dependences(setup, case):
    result = setup.profile(SOURCE, case)
    assert_figures(result, *FIGURES[case])
    assert result["basis"] == "exact"


def check_new_type(setup, case):
    assert_figures(setup.profile("omp-new-dependences.c", case), *NEW_TYPES[case])


def check_detach(setup, case):
    assert_figures(setup.profile("omp-detach.c", case), *DETACHED[case])


@setups()
@pytest.mark.parametrize("case", FIGURES)
def test_dependences(setup, case):
    check_dependences(setup, case)


@setups(["clang", NEW_GCC])
@pytest.mark.parametrize("case", NEW_TYPES)
def test_types_of_openmp_5_1(setup, case):
    check_new_type(setup, case)


# On one thread libomp 14 aborts at a detached task, with or without a tool.
@setups(["clang"], (2, 8))
@pytest.mark.parametrize("case", DETACHED)
def test_detach(setup, case):
    check_detach(setup, case)


@setups(["gcc", NEW_GCC])
@pytest.mark.parametrize("case", DETACHED)
def test_detach_on_libgomp(setup, case):
    check_detach(setup, case)


@setups(threads=[2])
def test_mutexinoutset_is_reported_as_a_lock(setup):
    result = setup.profile(SOURCE, "mutexinoutset")
    assert is_near(row_at(result["locks"], SOURCE, "mutexinoutset")["held_ns"], 60)
    assert is_near(result["most_held_lock_ns"], 60)


@setups(threads=[2])
def test_undeferred_task_keeps_its_line_across_its_wait(setup):
    task = row_at(setup.profile(SOURCE, "if_false")["sites"], SOURCE, "if_false")
    assert is_near(task["work_ns"], 20)
