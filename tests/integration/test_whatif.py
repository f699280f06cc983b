"""Functions from samples, and the verbs whatif, advise and predict, on real programs."""

import csv
import functools
import io
import json
import re
import shlex

import pytest
from harness import (
    MS,
    PARSPAN,
    PROGRAMS,
    ask,
    assert_figures,
    build,
    line_of,
    named,
    new_folder,
    profile,
    record,
    rows_at,
    run,
    warns,
)
from onetbb import CPUS

DOCS = PROGRAMS.parent.parent / "docs"


@functools.cache
def stages():
    return record(build("whatif.c"), "stages")


def about(got_ns, want_ms):
    return abs(got_ns / MS - want_ms) <= 0.15 * want_ms + 10


@pytest.mark.timing
@pytest.mark.parametrize("sampler", ["auto", "timer"])
@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_the_hottest_function_is_off_the_path(compiler, sampler):
    result = profile(build("whatif.c", compiler), "stages", options=("--sampler", sampler))
    load, piece = (named(result["functions"], name) for name in ("load", "piece"))
    assert result["functions"][0] is load and about(load["total_critical_ns"], 160)
    assert about(piece["total_work_ns"], 240) and piece["critical_ns"] == 0
    assert 0 < load["critical_error_ns"] < 40 * MS and load["callers"][0]["line"]


@pytest.mark.timing
@pytest.mark.parametrize(
    "change, work_ms, span_ms",
    [
        (["--parallelize", b'a=b::<"c">\xff=4'], 520, 160),
        (["--speedup", "spawner=2"], 460, 220),
        (["--speedup", f"whatif.c:{line_of('whatif.c', 'solve')}=2"], 460, 220),
        (["--speedup", f"whatif.c:{line_of('whatif.c', 'load')}=4"], 400, 160),
        (["--parallelize", "solve=100", "--speedup=load=2"], 440, 120),
        (["--parallelize", "piece=100"], 520, 280),
    ],
)
def test_whatif(change, work_ms, span_ms):
    result = ask("whatif", stages(), *change)
    assert_figures(result["before"], 520, 280)
    assert_figures(result["after"], work_ms, span_ms)
    assert about(result["points"][-1]["after_ns"], span_ms)
    assert result["after"].keys() == ask("report", stages()).keys() - {"findings"}


@pytest.mark.timing
def test_advice_commands_give_the_advised_figures():
    advice = ask("advise", stages(), "--cores", 16)
    assert [step["function"] for step in advice["steps"][:3]] == ["load", "solve", "piece"]
    after = ask(*shlex.split(advice["command"])[1:])["after"]
    assert after["parallelism"] == advice["steps"][-1]["parallelism"] > 16
    lines = run(PARSPAN, "report", stages()).stdout.splitlines()
    command = next(line for line in lines if "parspan whatif" in line)
    assert about(ask(*shlex.split(command)[1:])["after"]["span_ns"], 120)


@pytest.mark.timing
def test_a_function_without_a_loop_is_shown_at_its_callers():
    first = profile(build("whatif.c", "gcc"), "loop_in_caller")["findings"][0]
    line = line_of("whatif.c", "calling_loop")
    assert f"the loop that calls it, at whatif.c:{line}," in first["advice"], first


@pytest.mark.timing
def test_a_comparison_is_shown_at_its_qsort():
    first = profile(build("whatif.c", "gcc"), "called_back")["findings"][0]
    assert f"replace that call at whatif.c:{line_of('whatif.c', 'qsort')} " in first["advice"]


@pytest.mark.timing
def test_regions_that_take_turns_are_merged_only_four_to_one():
    first = profile(build("whatif.c", "gcc"), "regions_in_turn")["findings"][0]
    assert first["property"] == "regions-too-short" and "=4 " in first["command"] + " ", first


@pytest.mark.timing
def test_without_samples_advice_names_regions_and_sites():
    folder = record(build("whatif.c"), "stages", options=("--no-sample",))
    assert ask("report", folder)["functions"] == []
    targets = [step["target"] for step in ask("advise", folder)["steps"]]
    assert targets[1] == "inner" and targets[2].startswith("self:whatif.c:")
    assert "no samples" in run(PARSPAN, "whatif", folder, "--speedup", "load=2", status=2).stderr


@pytest.mark.timing
@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_a_skewed_static_loop(compiler):
    folder = record(build("whatif.c", compiler), "skewed", threads=64)
    target = f"whatif.c:{line_of('whatif.c', 'skewed')}"
    point = ask("whatif", folder, "--schedule", f"{target}=dynamic", "--cores", 4)["points"][0]
    assert about(point["before_ns"], 256) and about(point["after_ns"], 85)
    step = ask("advise", folder, "--cores", 4)["steps"][0]
    assert (step["change"], step["target"]) == ("schedule", target)


@pytest.mark.timing
@pytest.mark.parametrize("threads", [1, 2])
def test_rand_is_a_lock(threads):
    folder = record(build("whatif.c"), "draws", threads=threads)
    result = ask("report", folder)
    assert rows_at(result["locks"], "whatif.c", "rand")[0]["kind"] == "rand"
    assert result["speedup_ceiling"] < 5
    assert ask("advise", folder)["limits"][0]["kind"] == "lock"


@pytest.mark.timing
@pytest.mark.skipif(CPUS < 2, reason="a thread spins only while another runs")
@pytest.mark.parametrize("compiler", ["clang++", "g++"])
def test_a_spin_mutex_is_a_lock(compiler):
    result = profile(build("tbb-whatif.cpp", compiler, "-fno-openmp", "-ltbb"), "spins")
    assert rows_at(result["locks"], "tbb-whatif.cpp", "spin")[0]["wait_ns"] > 30 * MS
    assert result["speedup_ceiling"] < 15


@pytest.mark.timing
@pytest.mark.parametrize("compiler", ["clang++", "g++"])
@pytest.mark.parametrize("case", ["spin_guards", "queuing_guards", "standard_guards"])
def test_time_under_a_spin_mutex_is_found_without_waiting(case, compiler):
    result = profile(build("tbb-whatif.cpp", compiler, "-fno-openmp", "-ltbb"), case, threads=1)
    assert 60 * MS < rows_at(result["locks"], "tbb-whatif.cpp", "guard")[0]["held_ns"] < 300 * MS
    assert result["forecast"]["speedup"] < 9 < result["forecast"]["upper"]


@pytest.mark.timing
def test_blocking_is_the_limit():
    folder = record(build("whatif.c"), "sleeps")
    assert "critical path was blocked" in ask("advise", folder)["verdict"]
    assert ask("predict", folder, "--cores", 64)["points"][0]["speedup"] < 2


@pytest.mark.timing
def test_report_has_the_forecast_of_predict():
    forecast = ask("report", stages(), "--cores", 3)["forecast"]
    one, three = ask("predict", stages(), "--cores", "1,3")["points"]
    assert (forecast["machine"], forecast["cores"]) == ("default", 3)
    assert (forecast["one_core_ns"], forecast["speedup"]) == (one["time_ns"], three["speedup"])
    assert ask("report", stages())["forecast"]["best_cores"] == 4


@pytest.mark.timing
@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_a_task_s_tail_call_of_the_c_library_is_not_the_runtime_s(compiler):
    result = ask("report", record(build(PROGRAMS / "../../docs/example/mergesort.c", compiler)))
    assert result["forecast"]["one_core_ns"] > 0.9 * result["work_ns"]
    assert any("loop in `merge`" in (row["advice"] or "") for row in result["findings"])


@pytest.mark.timing
def test_predict():
    result = ask("predict", stages(), "--cores", "1, 3 64,")
    assert [point["cores"] for point in result["points"]] == [1, 3, 64]
    for point, time_ms in zip(result["points"], [520, 280, 280]):
        assert about(point["lower_ns"], time_ms)
        assert about(point["time_ns"], time_ms) and point["ceiling"]
    assert result["checks"][0]["measured_ns"] > 280 * MS


@pytest.mark.skipif(CPUS < 2, reason="inflation needs two CPUs")
def test_predict_from_several_profiles():
    one = record(build("whatif.c"), "stages", threads=1)
    result = ask("predict", stages(), one, "--cores", "2,8")
    assert [point["ceiling"] for point in result["points"]] == [False, True]
    other = record(build("tbb-whatif.cpp", "g++", "-fno-openmp", "-ltbb"), "regions")
    assert "one program" in run(PARSPAN, "predict", one, other, status=2).stderr


def test_a_crowded_profile_shows_no_inflation():
    one, crowded = (record(build("whatif.c"), "stages", threads=n) for n in (1, 8 * CPUS))
    result = ask("predict", one, crowded, "--cores", 2)
    assert result["points"][0]["ceiling"] and not result["sites"]
    assert any("more threads than CPUs shows no inflation" in text for text in result["warnings"])


@pytest.mark.parametrize("verb", [["whatif", "--speedup", "load=2"], ["advise"], ["predict"]])
def test_formats(verb):
    text = run(PARSPAN, *verb, stages()).stdout
    assert max(len(line) for line in text.splitlines() if "parspan whatif" not in line) <= 100
    table = run(PARSPAN, *verb, stages(), "--format", "csv")
    assert len({len(row) for row in csv.reader(io.StringIO(table.stdout))}) == 1
    file = new_folder() / "out.json"
    assert run(PARSPAN, *verb, stages(), "--format", "json", "-o", file).stdout == ""
    assert json.loads(file.read_text())["schema"] == f"parspan-{verb[0]}-1"


@pytest.mark.parametrize(
    "arguments, words",
    [(["whatif", "--speedup", f"load={k}"], "positive number")
     for k in "0 -2 x nan inf 1,5".split()]
    + [
        (["whatif"], "name a change"),
        (["whatif", "--speedup", "load"], "TARGET=FACTOR"),
        (["whatif", "--speedup", "load=1e9"], "must lie between"),
        (["whatif", "--speedup", "laod=2"], 'nearest names are "load"'),
        (["whatif", "--schedule", "load=guided"], "TARGET=dynamic"),
        (["whatif", "--schedule", "load=dynamic"], "no static loop"),
        (["whatif", *["--speedup=load=2"] * 33], "up to 32"),
        (["advise", "--cores", "2,4"], "one whole number"),
        (["predict", "--cores", "0"], "from 1 to 4096"),
        (["predict", "--cores", "2,x"], "whole numbers"),
    ],
)
def test_bad_input(arguments, words):
    done = run(PARSPAN, *arguments, stages(), status=2)
    assert words in done.stderr and done.stdout == ""


@pytest.mark.timing
def test_the_tutorial():
    """Runs each command that it shows, and compares its prediction with its fix."""
    folder = new_folder()
    (folder / "docs").symlink_to(DOCS)
    for command in re.findall(r"^\$ (.*)", (DOCS / "tutorial.md").read_text(), re.MULTILINE):
        run("sh", "-c", command.replace("parspan ", f"{shlex.quote(str(PARSPAN))} "), cwd=folder)
    predicted = ask("whatif", folder / "before", "--parallelize", "make_band=64")
    measured = ask("report", folder / "after")
    assert measured["parallelism"] > 2 * predicted["before"]["parallelism"]
    assert predicted["after"]["parallelism"] == pytest.approx(measured["parallelism"], rel=0.2)


@pytest.mark.timing
@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_work_that_every_thread_repeats_is_not_promised_a_speed_up(compiler):
    folder = record(build("whatif.c", compiler), "forgotten_for", threads=64)
    assert "more threads gain nothing" in ask("report", folder)["verdict"]
    assert ask("predict", folder, "--cores", 64)["points"][0]["speedup"] < 1.2


@pytest.mark.timing
def test_a_cap_that_the_program_sets_is_not_blamed_on_the_recording():
    result = ask("report", record(build("whatif.c", "gcc"), "own_limit", threads=64))
    assert result["next_command"] is None and warns(result, "team size is set to 2")
