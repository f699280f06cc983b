"""Programs with threads of their own and no runtime, and the hand-overs between those threads."""

import pytest

from harness import (
    PARSPAN,
    assert_figures,
    build,
    new_folder,
    profile,
    profile_unchanged,
    rows_at,
    run,
    warns,
    whole,
)

SOURCE = "threads.c"


def program():
    return build(SOURCE, "gcc", "-fno-openmp")


def check_hand_overs(result, work_ms, span_ms):
    assert_figures(whole(result), work_ms, span_ms)
    assert result["basis"] == "as-scheduled"
    assert "this run's hand-overs" in result["verdict"]


@pytest.mark.timing
@pytest.mark.parametrize("case", ["condition", "c11", "semaphore"])
def test_threads_that_take_turns_are_serial(case):
    result = profile(program(), case)
    check_hand_overs(result, 100, 100)
    assert rows_at(result["sites"], SOURCE, "create")[0]["basis"] == "as-scheduled"
    assert result["forecast"]["upper"] < 1.2


@pytest.mark.timing
@pytest.mark.parametrize("case", ["posix_barrier", "hand_made_barrier"])
def test_barrier_waits_for_the_slowest(case):
    check_hand_overs(profile(program(), case), 150, 90)


@pytest.mark.timing
@pytest.mark.parametrize(
    "case", ["future", "async", "condition", "latch", "semaphore", "atomic", "barrier"]
)
def test_cxx_library(case):
    result = profile(build("threads.cpp", "g++", "-std=c++20", "-fno-openmp"), case)
    check_hand_overs(result, *((150, 90) if case == "barrier" else (100, 100)))


@pytest.mark.timing
@pytest.mark.parametrize("case, work, span", [("crowded_barrier", 144, 60), ("turns", 100, 100)])
def test_short_cxx_waits_keep_their_edges(case, work, span):
    result = profile(build("threads.cpp", "g++", "-std=c++20", "-fno-openmp"), case)
    assert_figures(whole(result), work, span)


def test_semaphore_that_nobody_sleeps_on_gives_a_lower_bound():
    result = profile(build("threads.cpp", "g++", "-std=c++20", "-fno-openmp"), "late_takers")
    assert result["basis"] == "lower-bound" and "could not be seen" in result["verdict"]
    assert "start more" not in result["verdict"]


@pytest.mark.timing
@pytest.mark.parametrize("case", ["small_pool", "fork_join"])
def test_few_threads_leave_the_forecast_open(case):
    result = profile(program(), case)
    assert result["forecast"]["speedup"] < 4.1 and result["forecast"]["upper"] > 10
    assert "start more" in result["verdict"] and "worth having" not in result["verdict"]


@pytest.mark.timing
@pytest.mark.parametrize(
    "case, basis", [("pipe_watcher", "lower-bound"), ("signal_watcher", "as-scheduled")]
)
def test_thread_that_sleeps_until_the_end_holds_nothing_up(case, basis):
    result = profile(program(), case)
    assert result["forecast"]["speedup"] > 1.3 and result["basis"] == basis


@pytest.mark.timing
def test_pool_follows_the_thread_that_feeds_it():
    result = profile(program(), "starved_pool")
    assert result["basis"] == "as-scheduled"
    assert result["span_ns"] > 0.3 * result["work_ns"] and result["forecast"]["speedup"] < 3.3


@pytest.mark.timing
def test_folding_keeps_the_hand_overs():
    result = whole(profile(program(), "many_posts", options=("--max-size", "1M")))
    assert warns(result, "folded") and result["basis"] == "as-scheduled"
    assert result["span_ns"] > 0.8 * result["work_ns"]


@pytest.mark.parametrize(
    "case", ["time_outs", "cancellation", "signal_handler", "processes", "old_versions"]
)
def test_program_behaves_as_without_us(case):
    profile_unchanged(program(), case)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_threads_in_a_vector_have_the_programs_line(level):
    result = profile(build("threads.cpp", "g++", "-fno-openmp", level), "static_variable")
    assert rows_at(result["sites"], "threads.cpp", "emplace")[0]["count"] == 2
    assert not warns(result, "hand-overs")


def test_run_prints_a_report():
    done = run(PARSPAN, "run", "-o", new_folder() / "profile", "--", program(), "fork_join")
    assert "Span" in done.stdout and "threads.c" in done.stdout


@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_runtime_that_sleeps_gives_no_hand_overs(compiler):
    binary = build("omp-locks.c", compiler)
    result = whole(profile(binary, "critical", threads=4, env={"OMP_WAIT_POLICY": "passive"}))
    assert not warns(result, "hand-overs")
