"""A call that parspan wraps goes to the library that would have got it without parspan."""

import pytest

from harness import PARSPAN, build, new_folder, profile_unchanged, run, usual_runtime

SOURCE = "gnu-neighbours.c"


def library(compiler, part, *flags):
    return build(SOURCE, compiler, "-shared", "-fPIC", f"-D{part}", *flags)


def program(compiler, *flags):
    return build(SOURCE, compiler, "-DWITH_MAIN", *flags)


def test_clangs_library_in_gccs_program_keeps_its_routines():
    result = profile_unchanged(program("gcc", library("clang", "CALLS_ROUTINES")))
    assert [lock["count"] for lock in result["locks"] if lock["kind"] == "lock"] == [3]


def test_gccs_library_in_clangs_program_keeps_its_routines():
    profile_unchanged(program("clang", library("gcc", "CALLS_ROUTINES")))


def test_entry_point_that_libomp_lacks_goes_to_libgomp():
    profile_unchanged(program("gcc", "-DHAS_TARGET", "-Wl,--no-as-needed", usual_runtime()))


@pytest.mark.parametrize("is_plugin", [False, True], ids=["linked", "plug-in"])
def test_stubs_without_a_runtime(is_plugin):
    caller = library("gcc", "CALLS_STUBS", "-fno-openmp", library("gcc", "STUBS", "-fno-openmp"))
    host = build("plugin_host.c", "gcc", "-fno-openmp")
    command = [host, caller] if is_plugin else [program("gcc", "-fno-openmp", caller)]
    recorded = run(PARSPAN, "record", "-o", new_folder(), "--", *command)
    assert recorded.stdout == run(*command).stdout


def test_allocator_with_a_critical_section():
    profile_unchanged(program("gcc", "-DHAS_ALLOCATOR"))


def test_hooks_on_memory_calls_never_see_the_recorders_chunks():
    profile_unchanged(build("mpi-hooks.c", "gcc", "-rdynamic"))
