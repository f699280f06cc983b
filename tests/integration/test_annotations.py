"""parspan.h and the Fortran module, and limiting a report to one phase."""

import pytest
from harness import (
    INCLUDE,
    MS,
    PARSPAN,
    PROGRAMS,
    ask,
    assert_figures,
    build,
    is_near,
    named,
    profile,
    profile_without_launcher,
    record,
    run,
    warns,
)

ODD = 'a=b::<"c">\ufffd'


def assert_region(result, name, work_ms, critical_ms):
    row = named(result["regions"], name)
    assert is_near(row["work_ns"], work_ms) and is_near(row["critical_ns"], critical_ms), row


def assert_stages(result):
    assert_figures(result, 520, 280)
    assert_region(result, ODD, 160, 160)
    assert_region(result, "spawner", 120, 120)
    assert_region(result, "inner", 120, 120)
    assert not warns(result, "region \"")


@pytest.mark.timing
@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_regions_follow_openmp_tasks(compiler, threads):
    assert_stages(profile(build("whatif.c", compiler), "stages", threads=threads))


@pytest.mark.timing
@pytest.mark.parametrize("flags", [(), ("-no-pie", "-fno-pic")])
def test_regions_need_only_the_tool_variable(flags):
    assert_stages(profile_without_launcher(build("whatif.c", "clang", *flags), "stages"))


@pytest.mark.timing
@pytest.mark.parametrize("threads", [1, 2])
def test_regions_follow_onetbb_tasks(threads):
    binary = build("tbb-whatif.cpp", "g++", "-fno-openmp", "-ltbb")
    result = profile(binary, "regions", threads=threads)
    assert_region(result, "throws", 20, 20)
    assert_region(result, "spawner", 160, 0)
    assert named(result["regions"], "body")["count"] == 8


@pytest.mark.timing
def test_fortran_module():
    binary = build(INCLUDE / "parspan.f90", "gfortran", PROGRAMS / "whatif.f90")
    assert run(binary).stderr == ""
    result = profile(binary, threads=1)
    assert_region(result, "load", 80, 80)
    assert_region(result, "tasks", 120, 30)


@pytest.mark.parametrize(
    "command",
    [
        "gcc -xc -std=c89 -pedantic -Wconversion -Wcast-qual",
        "clang -xc -std=c11 -Wpedantic -Wconversion -DPARSPAN_DISABLE",
        "g++ -xc++ -std=c++11 -pedantic -Wold-style-cast -Wzero-as-null-pointer-constant",
        "clang++ -xc++ -std=c++20 -Wold-style-cast -Wshadow",
    ],
)
def test_header_is_clean_and_needs_nothing_linked(command, tmp_path):
    source = tmp_path / "plain.c"
    source.write_text(
        "#include <parspan.h>\n#include <dlfcn.h>\n#include <errno.h>\n"
        'int main(void) { errno = 7; { PARSPAN_SCOPE("a"); PARSPAN_BEGIN("b"); PARSPAN_END("b"); }'
        " return errno; }\n"
    )
    binary = tmp_path / "plain"
    done = run(*command.split(), "-Wall", "-Wextra", f"-I{INCLUDE}", source, "-o", binary)
    assert done.stderr == ""
    run(binary, status=7)


@pytest.mark.timing
def test_unmatched_annotations_are_named():
    result = profile(build("whatif.c"), "unmatched")
    assert_figures(result, 90, 60)
    assert warns(result, '"never begun" has 1 end') and warns(result, '"never ended" has 1 begin')


@pytest.mark.timing
def test_phases():
    folder = record(build("whatif.c"), "stages", threads=1)
    assert_figures(ask("report", folder, "--region", "spawner"), 120, 120)
    assert_figures(ask("report", folder, "--region", b'a=b::<"c">\xff'), 160, 160)
    early, late = (ask("report", folder, option, "0.1") for option in ("--until", "--since"))
    assert early["elapsed_ns"] == 100 * MS and 0 < early["work_ns"] <= 100 * MS
    assert abs(early["work_ns"] + late["work_ns"] - ask("report", folder)["work_ns"]) < 1000
    after = ask("whatif", folder, "--region", "inner", "--speedup", "inner=4")["after"]
    assert_figures(after, 30, 30)
    for options, words in [
        (["--region", "iner"], 'nearest names are "inner"'),
        (["--since", "1000"], "The recording lasts"),
        (["--since", "0,5"], "such as 0.5"),
        (["--since", "-1"], "takes seconds"),
        (["--since", "2", "--until", "1"], "must be later"),
    ]:
        assert words in run(PARSPAN, "report", folder, *options, status=2).stderr
