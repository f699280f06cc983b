"""Faults that leave no events: the planted line comes first, and the twin is quiet."""

import os
import platform

import pytest
from harness import ask, build, line_of, record, report, rows_at, warns

SOURCE = "resources.cpp"
BUILDS = {
    "gcc": ("g++",),
    "clang": ("clang++",),
    "tbb": ("g++", "-fno-openmp", "-DUSE_TBB", "-ltbb"),
}
PROPERTIES = {
    "true_sharing": "true-sharing",
    "false_sharing": "false-sharing",
    "reference_count": "true-sharing",
    "shared_table": "true-sharing",
    "library_lock": "hidden-lock-contention",
    "page_faults": "page-faults",
    "spin_waiting": "spin-waiting",
    "memory_bandwidth": "memory-bandwidth",
}
VARIABLES = {"true_sharing": "total", "false_sharing": "slots", "shared_table": "bins"}
# What each would gain on 64 cores if it counted as work is over 40.
MOST_SPEEDUP = 24

pytestmark = [
    pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs"),
    pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 is emulated"),
]


def recorded(program, case, fault=1, sampler="auto", **how):
    binary = build(SOURCE, *BUILDS[program])
    return record(binary, case, env={"FAULT": fault}, options=("--sampler", sampler), **how)


@pytest.mark.timing
@pytest.mark.parametrize("sampler", ["auto", "timer"])
@pytest.mark.parametrize("program", ["gcc", "tbb"])
@pytest.mark.parametrize("case", PROPERTIES)
def test_planted_and_twin(case, program, sampler):
    result, twin = (report(recorded(program, case, fault, sampler)) for fault in (1, 0))
    # The bandwidth case fills its vectors on one thread, which is the graver fault.
    findings = [f for f in result["findings"] if f["property"] != "serial-stretch"]
    top = (findings if case == "memory_bandwidth" else result["findings"])[0]
    assert top["property"] == PROPERTIES[case]
    # The bandwidth case has its pragma in a macro, and the timer sees no page fault itself.
    if case != "memory_bandwidth" and (case, sampler) != ("page_faults", "timer"):
        assert rows_at([top], SOURCE, case)
    assert top["variable"] == VARIABLES.get(case)
    assert result["forecast"]["speedup"] < MOST_SPEEDUP
    assert not [f for f in twin["findings"] if f["property"] in PROPERTIES.values()
                and max(f["many_cores_gain"] or 0, f["gain"] or 0) > 1.2]


@pytest.mark.timing
def test_a_stall_is_not_work_and_its_command_gives_its_gain():
    folder = recorded("clang", "true_sharing")
    result = report(folder)
    top = result["findings"][0]
    assert result["stalled_ns"] > result["work_ns"] / 4 and result["speedup"] < 1.6
    point = ask(*top["command"].split()[1:], "--cores", 64)["points"][0]
    gain = point["before_ns"] / point["after_ns"]
    assert gain == pytest.approx(top["many_cores_gain"], rel=1e-6) and gain > 10


@pytest.mark.timing
def test_spinning_leaves_a_lower_bound_and_no_advice_to_add_threads():
    result = report(recorded("gcc", "spin_waiting"))
    assert result["basis"] == "lower-bound" and result["next_command"] is None
    assert result["spin_ns"] > result["work_ns"] / 4  # one thread waits for half


@pytest.mark.timing
def test_one_thread_names_a_hot_atomic_as_a_risk():
    result = report(recorded("gcc", "false_sharing", threads=1))
    assert "cannot show contention" in result["verdict"]
    assert f"{SOURCE}:{line_of(SOURCE, 'false_sharing')} is hot" in result["verdict"]


@pytest.mark.timing
@pytest.mark.parametrize("program", ["gcc", "clang"])
def test_large_reduction(program):
    result, twin = (report(recorded(program, "large_reduction", fault)) for fault in (1, 0))
    top = result["findings"][0]
    assert top["property"] == "large-reduction" and rows_at([top], SOURCE, "large_reduction")
    assert result["forecast"]["speedup"] < twin["forecast"]["speedup"] / 3
    assert "large-reduction" not in [f["property"] for f in twin["findings"]]


@pytest.mark.timing
def test_an_array_that_is_dealt_out_by_the_element():
    result, twin = (report(recorded("gcc", "interleaved_array", fault)) for fault in (1, 0))
    top = result["findings"][0]
    assert (top["property"], top["variable"]) == ("false-sharing", "dealt")
    assert result["forecast"]["speedup"] < MOST_SPEEDUP
    assert "false-sharing" not in [f["property"] for f in twin["findings"]]


@pytest.mark.timing
def test_time_at_a_contended_store_is_not_work():
    result, twin = (report(recorded("gcc", "stored_columns", fault)) for fault in (1, 0))
    assert "false-sharing" in [f["property"] for f in result["findings"]]
    assert result["work_ns"] < 3 * twin["work_ns"] and not twin["stalled_ns"]


@pytest.mark.timing
@pytest.mark.parametrize("case, cause",
                         [("shared_table", "sharing"), ("page_faults", "page-faults")])
def test_diff_names_the_cause_without_counters(case, cause):
    result = ask("diff", recorded("gcc", case, 0), recorded("gcc", case, 1))
    assert result["findings"][0]["cause"] == cause and "--events" not in result["command"]


@pytest.mark.timing
@pytest.mark.parametrize("program", BUILDS)
def test_traffic_and_working_set(program):
    """Each pass reads two arrays of 192 MiB, and writes one back."""
    folder = recorded(program, "memory_bandwidth")
    site = max(report(folder)["sites"], key=lambda row: row["traffic_bytes"] or 0)
    assert site["traffic_bytes"] == pytest.approx(60 * 3 * 192 * 2**20, rel=0.4)
    assert site["working_set_bytes"] == pytest.approx(2 * 192 * 2**20, rel=0.4)
    target = f"{SOURCE}:{site['line']}"
    changes = ("--less-traffic", f"{target}=4"), ("--parallelize", f"{target}=64")
    lighter, wider = (ask("whatif", folder, "--cores", 64, *each)["points"][0] for each in changes)
    saved = [each["before_ns"] - each["after_ns"] for each in (lighter, wider)]
    assert saved[0] > 4 * abs(saved[1])


def test_without_samples_traffic_is_unknown():
    result = report(record(build(SOURCE, "clang++"), "true_sharing", options=("--no-sample",)))
    assert all(site["traffic_bytes"] is None for site in result["sites"])
    assert warns(result, "traffic was not measured, since the run has no samples")
