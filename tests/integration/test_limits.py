"""A program that cannot scale is never told that it can."""

import pytest
from harness import MS, build, is_near, profile, rows_at, warns

SOURCE = "limits.c"
compilers = pytest.mark.parametrize("compiler", ["clang", "gcc"])
LOCKED = "region_under_lock task_under_lock lock_for_each_phase c11_mutex spin_on_test".split()


@pytest.mark.timing
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("case", LOCKED)
def test_locks_that_make_a_program_serial(case, threads):
    result = profile(build(SOURCE), case, threads=threads)
    assert result["speedup_ceiling"] < 1.4, result["verdict"]
    assert "A lock limits" in result["verdict"]


@pytest.mark.timing
@compilers
def test_a_team_size_that_the_program_sets(compiler):
    result = profile(build(SOURCE, compiler), "two_threads_only")
    assert "team size is set to 2" in result["verdict"]
    assert "team size" not in profile(build(SOURCE, compiler), "plain_loop")["verdict"]


@pytest.mark.timing
@compilers
def test_pieces_that_may_follow_the_team(compiler):
    result = profile(build(SOURCE, compiler), "piece_for_each_thread")
    assert "one piece for each thread" in result["verdict"]


@pytest.mark.timing
@compilers
def test_a_skewed_taskloop(compiler):
    result = profile(build(SOURCE, compiler), "one_heavy_iteration")
    assert warns(result, "the slowest thread took")
    assert "assumes equal iterations" in result["verdict"]


@pytest.mark.timing
def test_a_serial_region_keeps_its_loop_estimated():
    result = profile(build(SOURCE), "routine_in_static_loop")
    assert result["basis"] == "estimated"
    assert is_near(result["work_ns"], 200) and result["span_ns"] < 40 * MS


def test_locks_too_fine_to_measure_are_named():
    result = profile(build(SOURCE), "tiny_holds")
    assert result["locks"][0]["count"] == 1000000 and warns(result, "A lock is taken for every")


@pytest.mark.timing
def test_c11_threads_are_edges():
    result = profile(build(SOURCE), "c11_threads")
    assert result["complete"]
    assert is_near(result["work_ns"], 250) and 59 * MS < result["span_ns"] < 100 * MS


@pytest.mark.timing
def test_exec_starts_the_clocks_again():
    processes = profile(build(SOURCE), "then_exec")["processes"]
    assert len(processes) == 2
    for process in processes:
        assert process["complete"] and is_near(process["work_ns"], 200)
        assert process["span_ns"] < 50 * MS


@compilers
def test_a_signal_handler_may_take_a_lock(compiler):
    result = profile(build(SOURCE, compiler), "locks_in_handler")
    assert result["complete"] and result["tasks"] == 500000


@pytest.mark.timing
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_gcc_pragmas_that_never_ran_get_no_time(level):
    sites = profile(build(SOURCE, "gcc", level), "second_of_two")["sites"]
    for tag, work_ms in (("single_that_runs", 20), ("loop_that_runs", 40)):
        (row,) = rows_at(sites, SOURCE, tag)
        assert is_near(row["work_ns"], work_ms)
