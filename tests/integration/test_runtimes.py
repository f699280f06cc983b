"""The other tests' checks, on other builds of libomp and with newer compilers."""

import pytest

import test_dependences as dependences
import test_locks as locks
import test_tasks as tasks
import test_worksharing as worksharing
from harness import other_runtimes, usual_runtime
from openmp import NEW_CLANG, NEW_GCC, assert_figures, setups

RUNTIMES = other_runtimes()
CHECKS = {
    tasks.check_tasks: [
        "if_false", "final", "taskgroup", "untied", "taskyield", "taskloop_splitters",
    ],
    tasks.check_cancellation: tasks.CANCELLED,
    dependences.check_dependences: ["depobj", "if_false_mutexinoutset", "nested_waits"],
    worksharing.check_worksharing: [
        "nowait", "ordered_dynamic", "doacross", "reduction", "copyprivate", "nested_active",
    ],
    worksharing.check_same_results: ["dynamic_chunks", "ordered", "scan", "taskloop"],
    worksharing.check_teams: ["teams"],
    locks.check_lock: ["nest_lock"],
}
CASES = [pytest.param(check, case, id=case) for check, cases in CHECKS.items() for case in cases]

# libomp gets these wrong for gcc, with or without a tool.
MISCOMPUTED = {"dynamic_chunks", "ordered", "scan", "taskloop", "doacross"}


@pytest.mark.timing
@setups(["gcc"], (1, 3), [usual_runtime(), *RUNTIMES])
@pytest.mark.parametrize("check, case", [case for case in CASES if case.id not in MISCOMPUTED])
def test_construct_where_libomp_serves_gcc(setup, check, case):
    check(setup, case)


@pytest.mark.timing
@setups([NEW_GCC], (1, 3))
@pytest.mark.parametrize("check, case", CASES)
def test_construct_from_a_newer_gcc(setup, check, case):
    check(setup, case)


@pytest.mark.timing
@setups(["clang"], (1, 3), RUNTIMES)
@pytest.mark.parametrize("check, case", CASES)
def test_construct(setup, check, case):
    check(setup, case)


@pytest.mark.timing
@setups([NEW_CLANG], [3], RUNTIMES[-1:])
@pytest.mark.parametrize("check, case", CASES)
def test_construct_from_a_newer_clang(setup, check, case):
    check(setup, case)


@setups(threads=[2], runtimes=RUNTIMES)
def test_the_chosen_runtime_is_the_one_observed(setup):
    (runtime,) = setup.profile(tasks.SOURCE, "barrier")["runtimes"]
    assert setup.runtime.samefile(runtime["path"]) and runtime["observed"]


@pytest.mark.timing
@setups(["clang"], (1, 3), RUNTIMES)
@pytest.mark.parametrize("case", dependences.DETACHED)
def test_detach(setup, case):
    dependences.check_detach(setup, case)


@pytest.mark.timing
@setups(["clang"], [2], RUNTIMES)
@pytest.mark.parametrize("case", dependences.NEW_TYPES)
def test_new_dependence_types(setup, case):
    dependences.check_new_type(setup, case)


@pytest.mark.timing
@setups(["clang"], (1, 2), RUNTIMES)
def test_undeferred_untied_task(setup):
    """libomp 14 aborts on it, with or without a tool."""
    assert_figures(setup.profile(tasks.SOURCE, "untied_if_false"), 60, 40)


@setups(["clang"], (1, 16), RUNTIMES)
def test_no_tiny_untied_task_is_lost(setup):
    tasks.check_untied_stress(setup)


@pytest.mark.timing
@setups(["clang"], [2], RUNTIMES)
def test_static_estimate_and_failed_lock_test(setup):
    worksharing.check_estimate(setup, "even_static", 128)
    locks.check_failed_test(setup)
