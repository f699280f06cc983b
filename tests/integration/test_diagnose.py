"""Each property ranks first in its program, follows the size of the fault, and spares its twin."""

import csv
import io
import os

import pytest
from harness import PARSPAN, ask, build, line_of, record, report, run, warns

OPENMP = "properties.c"
TBB = "tbb-properties.cpp"
PROGRAMS = {
    "clang": (OPENMP, "clang", "-Wno-atomic-alignment", "-latomic"),
    "gcc": (OPENMP, "gcc"),
    "tbb": (TBB, "g++", "-fno-openmp", "-ltbb"),
}
OF_THE_CPUS = ["threads_share_a_core", "too_many_threads", "competing_thread_pools"]
CASES = {
    "clang": """imbalance_in_loop imbalance_in_region wait_at_barrier insufficient_work_in_loop
        imbalance_in_sections not_enough_sections uneven_section_distribution serial_stretch
        unparallelized_in_single unparallelized_in_master critical_contention lock_contention
        hidden_lock_contention blocking_on_critical_path wait_for_thread regions_too_short
        tasks_too_fine too_few_tasks slow_task_creation long_dependence_chain
        team_too_small""".split()
    + OF_THE_CPUS,
    "gcc": ["frequent_atomic", "uneven_section_distribution", "unparallelized_in_single"],
    "tbb": """imbalance_in_loop too_few_tasks slow_task_creation tasks_too_fine lock_contention
        serial_pipeline_stage""".split(),
}

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")


def recorded(program, case, fault, **how):
    return record(build(*PROGRAMS[program]), case, env={"FAULT": fault}, **how)


def diagnose(program, case, fault, **how):
    """Threads that other programs hold up are late, and do not contend, whatever the fault."""
    for _ in range(8):
        result = ask("diagnose", recorded(program, case, fault, **how))
        if "CPUs that other programs had" not in result["verdict"]:
            return result
    pytest.skip("other programs kept the CPUs")


@pytest.mark.timing
@pytest.mark.parametrize("program, case", [(p, c) for p, cases in CASES.items() for c in cases])
def test_property(program, case):
    name = case.replace("_", "-")
    results = [diagnose(program, case, fault) for fault in (1, 0.6, 0)]
    whole, part, twin = (result["findings"] for result in results)
    # How much of an atomic's time lies under its lock depends on how near the two CPUs are.
    least_gain = 1 if case == "frequent_atomic" else 1.1
    assert whole[0]["property"] == name and whole[0]["gain"] > least_gain
    if case not in OF_THE_CPUS:
        assert whole[0]["line"] == line_of(PROGRAMS[program][0], case)
    assert 0.03 < max(f["severity"] for f in part if f["property"] == name) < whole[0]["severity"]
    assert not [f for f in twin if f["severity"] > (0.05 if f["property"] == name else 0.12)]
    for result in results:
        assert result["time"]["unexplained_ns"] < 0.05 * result["total_ns"]


@pytest.mark.timing
def test_a_folded_profile_is_diagnosed_too():
    folder = recorded("clang", "tasks_too_fine", 1, options=("--max-size", "1M"))
    result = ask("diagnose", folder)
    assert warns(result, "was folded") and result["findings"][0]["property"] == "tasks-too-fine"


def test_one_thread_is_not_called_healthy_without_a_word():
    result = ask("diagnose", recorded("clang", "imbalance_in_loop", 1, threads=1))
    assert warns(result, "--threads 2")


@pytest.mark.timing
def test_text_and_csv_have_the_finding_and_its_command():
    folder = recorded("clang", "imbalance_in_loop", 1)
    text = run(PARSPAN, "diagnose", folder).stdout
    assert "imbalance-in-loop" in text and "load balance" in text
    command = next(line for line in text.splitlines() if "--schedule" in line)
    assert ask(*command.split()[1:])["after"]["work_ns"] > 0
    table = run(PARSPAN, "diagnose", "--format", "csv", folder).stdout
    rows = list(csv.DictReader(io.StringIO(table)))
    result = ask("diagnose", folder)
    top = result["findings"][0]
    assert (rows[0]["name"], int(rows[0]["line"])) == (top["property"], top["line"])
    assert float(rows[0]["gain"]) == pytest.approx(top["gain"], abs=1e-4)
    times = {row["name"] + "_ns": int(row["time_ns"]) for row in rows if row["record"] == "time"}
    assert times == result["time"]


@pytest.mark.timing
def test_the_code_that_takes_a_lock_is_that_lock_s_cost():
    """libgomp's entry points for an atomic are sampled inside the region that calls them."""
    result = diagnose("gcc", "frequent_atomic", 1)
    top = max(result["findings"], key=lambda finding: finding["many_cores_gain"] or 0)
    assert top["property"] == "frequent-atomic"


@pytest.mark.timing
def test_the_report_has_the_same_findings_by_their_gain():
    folder = recorded("clang", "imbalance_in_loop", 0.6)
    rows = ask("diagnose", folder, "--cores", 16)["findings"]
    reported = ask("report", folder, "--cores", 16)["findings"]
    assert rows and sorted(reported, key=str) == sorted(rows, key=str)
    gains = [row["many_cores_gain"] for row in reported if row["many_cores_gain"]]
    assert gains == sorted(gains, reverse=True)
    assert (reported[0]["rank"], reported[0]["variable"]) == (None, None)
    assert f"1. {reported[0]['property']}" in run(PARSPAN, "report", folder, "--cores", 16).stdout


@pytest.mark.timing
@pytest.mark.parametrize("case, limit", [
    ("critical_contention", "lock"),
    ("blocking_on_critical_path", "blocking"),
    ("tasks_too_fine", "tasks-too-fine"),
])
def test_the_verbs_name_one_cause(case, limit):
    folder = recorded("clang", case, 1)
    reported = report(folder)
    top = ask("diagnose", folder)["findings"][0]
    text = next(row["text"] for row in ask("advise", folder)["limits"] if row["kind"] == limit)
    assert top["property"] == case.replace("_", "-")
    evidence = text[1:text.index(". ")]
    assert any(letter.isdigit() for letter in evidence) and evidence in reported["verdict"]


@pytest.mark.timing
def test_a_site_has_one_share_of_the_path():
    folder = recorded("clang", "too_few_tasks", 0.6, options=("--no-sample",))
    reported = report(folder)
    site = reported["sites"][0]
    share = f"{site['critical_ns'] / reported['span_ns']:.0%} of the critical path"
    assert share in reported["verdict"]
    assert f"{share.split()[0]} " in run(PARSPAN, "report", folder).stdout.split("Critical path")[1]
    assert ask("advise", folder)["steps"][0]["line"] == site["line"]
