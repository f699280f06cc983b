"""A site is its pragma's line, in C, C++ and Fortran."""

import functools

import pytest

from harness import MS, is_near
from openmp import assert_figures, row_at, setups

CXX = "omp-language.cpp"
FORTRAN = "omp-language.f90"
CXX_COMPILERS = ["clang++", "g++"]
KINDS = {
    "tail_task": "task",
    "first_task": "task",
    "second_task": "task",
    "taskloop": "taskloop",
    "tail_taskloop": "taskloop",
    "tail_region": "parallel",
    "loop": "loop",
    "sections": "sections",
    "single": "single",
    "combined": "loop",
}


@functools.cache
def sites_with_lines(setup):
    return setup.profile("omp-lines.c")["sites"]


@setups(threads=[2])
@pytest.mark.parametrize("tag", KINDS)
def test_site_is_at_its_pragma(setup, tag):
    assert row_at(sites_with_lines(setup), "omp-lines.c", tag, KINDS[tag])["count"] == 1


@pytest.mark.timing
@setups(CXX_COMPILERS, (1, 2))
def test_loop_over_iterators_in_a_template(setup):
    result = setup.profile(CXX, "iterators")
    assert_figures(result, 60, 20)
    assert "shapes::visit" in row_at(result["sites"], CXX, "iterators", "loop")["function"]


@pytest.mark.timing
@setups(CXX_COMPILERS, (1, 2))
def test_tasks_in_a_lambda_that_copy_and_throw(setup):
    result = setup.profile(CXX, "lambdas")
    assert_figures(result, 80, 40)
    assert row_at(result["sites"], CXX, "lambda")["count"] == 2


@pytest.mark.timing
@setups(CXX_COMPILERS, (1, 2))
def test_taskloop_that_counts_down_and_copies_objects(setup):
    result = setup.profile(CXX, "falling_taskloop")
    assert_figures(result, 60, 20)
    assert is_near(row_at(result["sites"], CXX, "falling", "taskloop")["work_ns"], 60)


@pytest.mark.timing
@setups(CXX_COMPILERS, [2])
def test_standard_threads_and_mutex_have_the_programs_lines(setup):
    result = setup.profile(CXX, "standard_threads")
    assert_figures(result, 80, 50)
    for tag in "first", "second":
        assert is_near(row_at(result["sites"], CXX, tag, "thread")["work_ns"], 30)
    lock = row_at(result["locks"], CXX, "guard", "mutex")
    assert is_near(lock["held_ns"], 60) and lock["wait_ns"] > 5 * MS


@pytest.mark.timing
@setups(["gfortran"])
def test_fortran(setup):
    result = setup.profile(FORTRAN)
    assert_figures(result, 120, 60)
    for tag, kind, work in ("loop", "loop", 60), ("writer", "task", 20), ("reader", "task", 40):
        assert is_near(row_at(result["sites"], FORTRAN, tag, kind)["work_ns"], work)
    assert is_near(row_at(result["sites"], FORTRAN, "region", "parallel")["span_ns"], 40)
    assert is_near(row_at(result["locks"], FORTRAN, "critical")["held_ns"], 40)
