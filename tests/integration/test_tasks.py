"""Tasks and their waits give the program's own work and span on any number of threads."""

import pytest

from harness import MS
from openmp import assert_figures, setups, site_of_kind

SOURCE = "omp-tasks.c"

# Work and span in milliseconds, and the number of tasks.
FIGURES = {
    "if_false": (120, 60, 3),
    "final": (70, 40, 3),
    "taskwait_skips_grandchildren": (110, 60, 2),
    "taskgroup": (110, 60, 3),
    "barrier": (60, 40, 3),
    "throttled": (80, 20, 1000),
    "untied": (110, 60, 4),
    "taskyield": (120, 40, 4),
    "task_reduction": (80, 40, 3),
    "region_task_reduction": (60, 20, 3),
    "loop_task_reduction": (80, 40, 3),
    "taskloop_grainsize": (80, 40, 3),
    "taskloop_splitters": (100, 40, 200),
    "taskloop_nogroup": (80, 40, 200),
    "taskloop_if_false": (60, 60, 3),
    "taskloop_with_children": (100, 40, 4),
}
CANCELLED = {"cancel_taskgroup": (60, 40), "cancel_loop": (60, 40), "cancel_region": (80, 60)}


def check_tasks(setup, case):
    work, span, tasks = FIGURES[case]
    result = setup.profile(SOURCE, case)
    assert_figures(result, work, span)
    assert (result["tasks"], result["basis"]) == (tasks, "exact")


def check_cancellation(setup, case):
    result = setup.profile(SOURCE, case, env={"OMP_CANCELLATION": "true"})
    assert_figures(result, *CANCELLED[case])


def check_untied_stress(setup):
    assert setup.profile(SOURCE, "untied_stress")["tasks"] == 92734


@pytest.mark.timing
@setups()
@pytest.mark.parametrize("case", FIGURES)
def test_tasks(setup, case):
    check_tasks(setup, case)


@pytest.mark.timing
@setups()
@pytest.mark.parametrize("case", CANCELLED)
def test_cancellation(setup, case):
    check_cancellation(setup, case)


@pytest.mark.slow
@setups(threads=(1, 2, 8, 32))
def test_no_tiny_untied_task_is_lost(setup):
    check_untied_stress(setup)


@pytest.mark.timing
@setups()
def test_taskloop_without_a_size_is_estimated(setup):
    loop = site_of_kind(setup.profile(SOURCE, "taskloop_unsized"), "taskloop")
    assert loop["basis"] == "estimated"
    assert loop["work_ns"] > 90 * MS and loop["parallelism"] > 30
