"""A long run stays within --max-size, and keeps its totals."""

import contextlib
import subprocess
import time

import pytest
from harness import (
    MS,
    PARSPAN,
    ask,
    build,
    is_near,
    named,
    new_folder,
    profile_without_launcher,
    record,
    report,
    rows_at,
    run,
    warns,
)

SOURCE = "long-runs.c"
TASKS = 635621
BOUND = ("--max-size", "1M")


def size_of(folder):
    total = 0
    for path in folder.iterdir():
        with contextlib.suppress(FileNotFoundError):  # a snapshot has just been renamed
            total += path.stat().st_size
    return total


@pytest.fixture(scope="module")
def folded():
    return record(build(SOURCE), "tiny_tasks", threads=1, options=BOUND)


@contextlib.contextmanager
def paused(folder, *options):
    command = [PARSPAN, "record", "-o", folder, "--threads", "1", *BOUND, *options]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*command, build(SOURCE), "pauses"], text=True, **pipes) as launcher:
        assert launcher.stdout.readline() == "ready\n"
        yield launcher


def report_once(folder, condition):
    for _ in range(200):
        if condition(result := report(folder)):
            break
        time.sleep(0.1)
    return result


@pytest.mark.timing
def test_totals_sites_regions_and_functions_survive(folded):
    result = report(folded)
    assert result["complete"] and result["folded"] and result["tasks"] == TASKS
    assert size_of(folded) <= 1 << 20 and warns(result, "was folded")
    assert is_near(result["span_ns"], 300)
    assert is_near(rows_at(result["sites"], SOURCE, "long")[0]["work_ns"], 200)
    assert rows_at(result["sites"], SOURCE, "first")[0]["count"] == TASKS // 2
    assert is_near(result["work_ns"] - named(result["regions"], "tiny")["work_ns"], 300)
    assert 150 * MS < named(result["functions"], "long_task")["critical_ns"] < 250 * MS


@pytest.mark.timing
def test_whatif_moves_the_path_and_says_what_it_cannot_know(folded):
    result = ask("whatif", folded, "--speedup", "long_task=2")
    assert 180 * MS < result["after"]["span_ns"] < 240 * MS
    assert result["after"]["basis"] == "lower-bound" and warns(result, "folded away")


@pytest.mark.parametrize("verb", ["advise", "predict"])
def test_forecasts_say_that_they_are_not_simulated(folded, verb):
    assert warns(ask(verb, folded), "cannot be simulated")


def test_a_phase_is_refused(folded):
    assert "--max-size" in run(PARSPAN, "report", "--region", "tiny", folded, status=1).stderr


def test_diff_compares_it_with_a_whole_one(folded):
    whole = record(build(SOURCE), "tiny_tasks", threads=1)
    assert not report(whole)["folded"]
    assert 0.9 < ask("diff", whole, folded)["span_inflation"] < 1.1


@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_many_regions(compiler):
    result = report(record(build(SOURCE, compiler), "many_regions", options=BOUND))
    assert result["complete"] and result["folded"]
    rows = rows_at(result["sites"], SOURCE, "region")
    assert [row["count"] for row in rows if row["kind"] == "parallel"] == [100000]
    assert {row["iterations"] for row in rows} <= {800000, None}


def test_many_threads():
    result = report(record(build(SOURCE), "many_threads", options=BOUND))
    assert result["complete"] and result["folded"] and result["tasks"] == 464000


def test_more_threads_than_the_bound_has_chunks():
    result = report(record(build(SOURCE), "big_team", threads=300, options=BOUND))
    assert result["complete"] and result["folded"] and result["tasks"] == 600000


def test_a_killed_program_keeps_its_totals():
    result = report(record(build(SOURCE), "is_killed", threads=1, options=BOUND, status=134))
    assert not result["complete"] and result["tasks"] == TASKS and warns(result, "signal 6")


def test_it_is_bounded_and_readable_while_it_runs():
    folder = new_folder() / "profile"
    with paused(folder) as launcher:
        result = report_once(folder, lambda result: result["tasks"] == TASKS)
        assert result["tasks"] == TASKS and not result["complete"]
        assert size_of(folder) <= 1 << 20
        assert launcher.communicate() == ("done\n", "")
    assert report(folder)["tasks"] == 2 * TASKS


def test_the_program_outlives_the_launcher():
    folder = new_folder() / "profile"
    with paused(folder) as launcher:
        launcher.kill()
        output, errors = launcher.communicate()
    assert output == "done\n" and "The program runs on" in errors
    result = report_once(folder, lambda result: warns(result, "ended before the process"))
    assert not result["complete"] and warns(result, "ended before the process")


@pytest.mark.timing
def test_duration_ends_a_folded_recording():
    folder = new_folder() / "profile"
    with paused(folder, "--duration", "4") as launcher:
        assert "recording ended" in launcher.stderr.readline()
        live = report(folder)
        assert launcher.communicate() == ("done\n", "")
    for result in live, report(folder):
        assert warns(result, "as --duration asked") and result["tasks"] == TASKS
        assert is_near(result["span_ns"], 300)


def test_without_the_launcher_recording_stops():
    settings = {"PARSPAN_MAX_SIZE": "1 MiB"}
    result = profile_without_launcher(build(SOURCE), "tiny_tasks", threads=1, env=settings)
    assert not result["complete"] and warns(result, "largest size")
    assert 0 < result["tasks"] < TASKS


@pytest.mark.parametrize("size", ["", "0", "1K", "4G", "-1M", "16 apples", "1,5M", "9" * 30])
def test_bad_sizes_are_refused(size):
    done = run(PARSPAN, "record", "--max-size", size, "true", status=2)
    assert "from 1M to 3G" in done.stderr


@pytest.mark.parametrize("size", ["1m", "1.5 GB", "2048KiB", "3G", "1048576"])
def test_sizes_as_users_type_them(size):
    record(build("omp-tasks.c"), "none", options=("--max-size", size), status=64)
