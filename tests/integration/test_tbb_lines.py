"""Sites are the user's lines, and never oneTBB's headers."""

import pytest

import harness
from onetbb import SYSTEM, Setup, built_with, setups
from openmp import row_at

SOURCE = "tbb-lines.cpp"
SITES = {
    "tail_task": ("task", "last_call"),
    "tail_loop": ("loop", "last_loop"),
    "pipeline": ("pipeline", "stages"),
    **dict.fromkeys(
        ["run", "functor", "same_functor", "run_and_wait", "invoke"], ("task", "groups")
    ),
    **dict.fromkeys(
        ["for", "for_each", "reduce", "deterministic", "scan", "standard", "sort", "second_sort"],
        ("loop", "loops"),
    ),
}


def check_lines(setup, level):
    sites = setup.profile(SOURCE, flags=(level,))["sites"]
    for tag, (kind, function) in SITES.items():
        assert row_at(sites, SOURCE, tag, kind)["function"] == function
    # Where a filter's functor is not inlined, its stage goes by the pipeline's line.
    assert row_at(sites, SOURCE, "pipeline" if level == "-O0" else "stage", "stage")["count"] == 4
    assert sum(site["kind"] != "serial" for site in sites) == len(SITES) + 1, sites


@setups(SYSTEM, others=[built_with])
def test_optimised_lines(setup):
    check_lines(setup, "-O2")


@setups(Setup("clang++", 2))
def test_unoptimised_lines(setup):
    check_lines(setup, "-O0")


@pytest.mark.parametrize("strip", ["--strip-debug", "--strip-all"])
def test_without_debug_information(strip):
    stripped = harness.new_folder() / "stripped"
    harness.run("strip", strip, "-o", stripped, SYSTEM.build(SOURCE, "-O2"))
    result, _ = SYSTEM.record(stripped)
    sites = [site for site in result["sites"] if site["kind"] != "serial"]
    assert result["complete"] and len(sites) >= 12
    assert all(site["module"] == str(stripped) and site["file"] is None for site in sites)
    names = {site["function"] for site in sites}
    if strip == "--strip-debug":
        assert {"groups", "loops", "stages"} <= names
    assert not any("tbb" in name or "<" in name for name in names if name)
