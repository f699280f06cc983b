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
    assert row_at(sites, SOURCE, "stage", "stage")["count"] == 4
    assert sum(site["kind"] != "serial" for site in sites) == len(SITES) + 1, sites


@setups(SYSTEM, others=[built_with])
def test_optimised_lines(setup):
    check_lines(setup, "-O2")


@setups(Setup("clang++", 2))
def test_unoptimised_lines(setup):
    check_lines(setup, "-O0")


def test_each_stage_has_its_own_row():
    source = "tbb-stages.cpp"
    folder = harness.record(SYSTEM.build(source, "-O2"))
    sites = harness.report(folder)["sites"]
    stages = sorted((site for site in sites if site["kind"] == "stage"), key=lambda s: s["stage"])
    assert [(s["stage"], s["count"]) for s in stages] == [(1, 9), (2, 8), (3, 8), (4, 8)]
    assert row_at(sites, source, "source", "stage") == stages[0]
    assert row_at(sites, source, "sink", "stage") == stages[3]
    place = f"{source}:{stages[2]['line']}#3"
    first = harness.report(folder)["findings"][0]
    assert f"stage 3 at {place}" in first["problem"] and place in first["command"], first
    assert "is serial" in first["advice"]
    narrow = harness.report(harness.record(SYSTEM.build(source, "-O2"), "parallel"))["findings"][0]
    assert "stage 3" in narrow["problem"] and "parallel already" in narrow["advice"], narrow
    after = harness.ask("whatif", folder, "--speedup", f"{place}=2")["after"]["sites"]
    works = {site["stage"]: site["work_ns"] for site in after if site["kind"] == "stage"}
    assert works[2] == stages[1]["work_ns"] and works[3] < 0.6 * stages[2]["work_ns"]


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
