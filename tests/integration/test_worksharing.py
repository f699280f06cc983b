"""Loops, sections and blocks: exact where the pieces can be seen, and marked where they cannot."""

import shlex

import pytest

import harness
from harness import MS, is_near, warns
from openmp import assert_figures, row_at, setups, site_of_kind

SOURCE = "omp-worksharing.c"

# Work, span and any serial code, in milliseconds.
FIGURES = {
    "dynamic": (80, 20),
    "runtime": (80, 20),
    "collapse": (80, 20),
    "two_loops": (80, 40),
    "nowait": (80, 20),
    "tasks_in_loop": (120, 40),
    "ordered_dynamic": (100, 60),
    "ordered_static": (100, 60),
    "doacross": (105, 65),
    "wavefront": (80, 60),
    "reduction": (80, 40),
    "region_reduction": (80, 40, 20),
    "single_nowait": (80, 20),
    "copyprivate": (60, 40),
    "nested_active": (80, 20),
    "nested_inactive": (80, 40),
}
SAME_RESULTS = [
    "dynamic", "dynamic_chunks", "guided", "static_chunks", "ordered", "taskloop", "scan",
]


def check_same_results(setup, case):
    """The program checks its own results."""
    assert setup.profile("omp-loop-bounds.c", case)["largest_team"] == setup.threads


def check_worksharing(setup, case):
    result = setup.profile(SOURCE, case)
    assert_figures(result, *FIGURES[case])
    assert result["basis"] == "exact", result["warnings"]


def check_estimate(setup, case, parts, env=None):
    result = setup.profile(SOURCE, case, env=env)
    loop = site_of_kind(result, "loop")
    assert loop["basis"] == "estimated" and is_near(loop["work_ns"], 100)
    assert parts / 4 < loop["parallelism"] < parts * 1.1


def check_teams(setup, case):
    # libomp would otherwise allow no more teams and threads than there are cores.
    result = setup.profile(SOURCE, case, env={"KMP_TEAMS_THREAD_LIMIT": 16})
    in_turn = setup.uses_libgomp
    assert_figures(result, 60 if case == "distribute" else 100, 60 if in_turn else 40, serial_ms=20)
    assert warns(result, "one after another") == in_turn
    assert site_of_kind(result, "teams")["count"] == 1


@pytest.mark.timing
@setups()
@pytest.mark.parametrize("case", FIGURES)
def test_worksharing(setup, case):
    check_worksharing(setup, case)


@setups()
@pytest.mark.parametrize("case", SAME_RESULTS)
def test_loops_give_the_same_results(setup, case):
    check_same_results(setup, case)


@setups(["gcc"])
def test_conditional_lastprivate_gives_the_same_results(setup):
    """clang 14's code for it sometimes loses the value, with or without a tool."""
    check_same_results(setup, "conditional")


@setups(threads=(1, 3))
@pytest.mark.parametrize("schedule", ["static", "static,3", "dynamic,5", "guided", "auto"])
def test_runtime_schedules_give_the_same_results(setup, schedule):
    result = setup.profile("omp-loop-bounds.c", "runtime", env={"OMP_SCHEDULE": schedule})
    assert result["largest_team"] == setup.threads


@pytest.mark.timing
@setups()
def test_code_after_an_ordered_block_holds_up_the_next_only_on_libgomp(setup):
    assert_figures(setup.profile(SOURCE, "after_ordered"), 90, 90 if setup.uses_libgomp else 50)


@pytest.mark.timing
@setups()
def test_static_doacross_chain_is_not_called_parallel(setup):
    result = setup.profile(SOURCE, "doacross_static")
    assert_figures(result, 40, 40)


@pytest.mark.timing
@setups()
def test_sections_are_exact_or_marked(setup):
    result = setup.profile(SOURCE, "sections")
    if setup.is_gnu or setup.threads >= 3:
        assert_figures(result, 60, 20)
        assert result["basis"] == "exact"
    else:
        assert_figures(result, 60, 60 if setup.threads == 1 else 40)
        assert result["basis"] == "as-scheduled"


@pytest.mark.timing
@setups()
def test_masked_blocks_run_once(setup):
    result = setup.profile(SOURCE, "masked")
    assert_figures(result, 40, 40)
    assert result["basis"] == "exact"


@pytest.mark.timing
@setups(["clang"])
@pytest.mark.parametrize("case, parts", [("even_static", 128), ("even_chunked", 32)])
def test_static_loop_is_estimated_from_its_trip_count(setup, case, parts):
    check_estimate(setup, case, parts)


@pytest.mark.timing
@setups()
@pytest.mark.parametrize("case", ["even_guided", "even_runtime"])
def test_loop_whose_chunks_follow_the_team_is_estimated(setup, case):
    check_estimate(setup, case, 128, env={"OMP_SCHEDULE": "static"})


@pytest.mark.timing
@setups(threads=[2])
def test_only_a_skewed_static_loop_is_called_unequal(setup):
    assert "are unequal" in setup.profile(SOURCE, "skewed_static")["verdict"]
    assert "unequal" not in str(setup.profile(SOURCE, "even_static"))


@pytest.mark.timing
@setups(["gcc"], [2])
def test_unsampled_static_loop_names_the_command_that_lifts_the_cap(setup):
    folder = harness.new_folder()
    (folder / "loop").symlink_to(setup.build(SOURCE))
    capped = harness.profile("./loop", "even_static", cwd=folder, options=("--no-sample",))
    assert_figures(capped, 100, 50)
    assert capped["basis"] == "as-scheduled" and "capped by the team size" in capped["verdict"]
    command = shlex.split(capped["next_command"])
    assert command[:2] == ["parspan", "run"]
    harness.run(harness.PARSPAN, *command[1:], cwd=folder)
    region = site_of_kind(harness.report(folder / "parspan.data"), "parallel")
    assert region["parallelism"] > 10


@pytest.mark.timing
@setups(threads=(1, 4))
def test_work_that_every_thread_repeats_is_work(setup):
    result = setup.profile(SOURCE, "repeated")
    assert_figures(result, 20 * setup.threads, 20)
    region = row_at(result["sites"], SOURCE, "repeated")
    assert region["per_thread_work_ns"] > 18 * MS * setup.threads
    assert "Every thread repeats" in result["verdict"]


@pytest.mark.timing
@setups(threads=(1, 2))
@pytest.mark.parametrize("case", ["region_if_false", "region_of_one"])
def test_region_that_asks_for_one_thread_is_serial(setup, case):
    result = setup.profile(SOURCE, case)
    assert_figures(result, 40, 40)
    assert warns(result, "counts as serial")


@pytest.mark.timing
@setups(threads=(1, 2))
@pytest.mark.parametrize("case", ["teams", "distribute", "distribute_loop"])
def test_host_teams(setup, case):
    check_teams(setup, case)
