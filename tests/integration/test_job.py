"""What the verbs say of a whole job."""

import json
import shlex

import pytest
from harness import MS, PARSPAN, ask, build, is_near, rows_at, run
from test_mpi import need, record_job

SOURCE = "mpi-late.c"


def record_late_job(*arguments):
    return record_job(need("mpich"), build(SOURCE, "mpicc.mpich"), *arguments)


@pytest.fixture(scope="module")
def folder():
    return record_late_job()


@pytest.mark.timing
def test_the_path_is_given_by_rank_and_line(folder):
    result = ask("report", folder)
    job = result["job"]
    assert result["rank"] == 0 and job["gap"] is None and is_near(job["span_ns"], 241)
    top = job["critical_path"][0]
    assert rows_at([top], SOURCE, "refine") and (top["rank"], top["function"]) == (1, "refine")
    assert result["forecast"]["speedup"] < 2.5, "rank 0 alone would gain over 30"


@pytest.mark.timing
def test_a_change_reaches_code_that_only_another_rank_has(folder):
    result = ask("whatif", "--speedup", "refine=4", folder)
    assert is_near(result["after"]["job"]["span_ns"], 61)
    result = ask("whatif", "--balance", "refine", folder)
    assert is_near(result["after"]["job"]["span_ns"], 121)


@pytest.mark.timing
def test_the_advice_can_be_followed():
    folder = record_late_job("only")
    findings = ask("report", folder)["findings"]
    (late,) = [each for each in findings if each["property"] == "imbalance-across-ranks"]
    assert (late["rank"], late["function"]) == (1, "refine")
    command = shlex.split(late["command"])
    point = ask(*command[1:], "--cores", 64)["points"][0]
    assert point["before_ns"] / point["after_ns"] == pytest.approx(late["many_cores_gain"], 0.01)
    assert late["many_cores_gain"] > 1.6


def test_one_rank_cannot_be_balanced(folder):
    done = run(PARSPAN, "whatif", "--balance", "all", "--rank", 1, folder, status=2)
    assert "leave out --rank" in done.stderr


def test_the_trace_follows_the_path_across_ranks(folder):
    events = json.loads(run(PARSPAN, "export", "--to", "perfetto", folder).stdout)["traceEvents"]
    path = [each for each in events if each.get("cat") == "job"]
    assert {each["pid"] for each in path} == {1, 2}
    span_ns = ask("report", folder)["job"]["span_ns"]
    assert sum(each["args"]["critical_ns"] for each in path) == pytest.approx(span_ns, abs=MS)
    ends = [each for each in events if each["ph"] in "sf" and each["tid"] == path[0]["tid"]]
    assert [each["ph"] for each in ends[-2:]] == ["s", "f"] and ends[-2]["pid"] != ends[-1]["pid"]
