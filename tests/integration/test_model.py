"""The verb model, on programs whose work and span are known formulas."""

import csv
import fcntl
import functools
import io
import json
import math
import os
import shutil

import pytest
from harness import MS, PARSPAN, PROGRAMS, ask, build, line_of, new_folder, record, run, warns

SOURCE = "scaling.c"


def model(folder, *words, **how):
    return run(PARSPAN, "model", "--format", "json", "-o", folder, *words, **how)


def fragile(folder, values="1,2,3,4,5", program=None, **how):
    command = ["env", "N={n}", program or build(SOURCE), "fragile"]
    return model(folder, "--param", f"n={values}", "--at", "n=50", "--", *command, **how)


def prediction(done):
    return json.loads(done.stdout)["predictions"][0]


@functools.cache
def three():
    folder = new_folder() / "runs"
    words = ["--param", "n=4,6,8,10,12", "--param", "m=10,20,30,40,50", "--param", "k=1,2,3,4,5"]
    command = ["env", "N={n}", "M={m}", "K={k}", build(SOURCE), "three"]
    done = model(folder, *words, "--at", "n=48,m=200,k=20", "--", *command)
    return folder, json.loads(done.stdout), done.stderr


@pytest.mark.timing
def test_three_parameters_in_a_fifth_of_the_grid():
    _, result, progress = three()
    assert result["runs"] <= 25 and result["plan"]["grid_runs"] == 125
    at = result["predictions"][0]
    assert at["work_ns"] / MS == pytest.approx(23440, rel=0.1)
    assert at["span_ns"] / MS == pytest.approx(880, rel=0.1)
    assert at["work_lower_ns"] < 23440 * MS < at["work_upper_ns"]
    assert at["sites"][0]["line"] == line_of(SOURCE, "spawned")
    assert (at["trend"], at["basis"]) == ("grows", "exact") and 6 <= at["cores"] <= 8
    assert "probe 1 of 13: n=4,m=10,k=1" in progress and "the full grid has 125" in progress


@pytest.mark.timing
def test_the_time_and_speedup_on_a_machine():
    """48 tasks of 24 ms take three rounds on 16 cores, 20 times, after 400 ms of serial code."""
    folder, result, _ = three()
    words = ["--at", "n=48,m=200,k=20", "--machine", "grace-72", "--cores"]
    forecast = ask("model", folder, *words, 16)["predictions"][0]["forecast"]
    assert (forecast["machine"], forecast["cores"]) == ("grace-72", 16)
    assert forecast["time_lower_ns"] < 1840 * MS < forecast["time_upper_ns"]
    assert forecast["time_ns"] / MS == pytest.approx(1840, rel=0.15)
    assert forecast["speedup"] == pytest.approx(23440 / 1840, rel=0.15)
    assert result["predictions"][0]["forecast"]["cores"] == 64
    assert "has 72 cores" in run(PARSPAN, "model", folder, *words, 73, status=2).stderr


@pytest.mark.slow
def test_memory_is_the_programs_own():
    """The launcher is larger than the first runs."""
    command = ["env", "N={n}", build(SOURCE), "hungry"]
    at = prediction(model(new_folder(), "--param", "n=1,2,4,8", "--at", "n=400", "--", *command))
    assert at["memory_bytes"] == pytest.approx(400 << 20, rel=0.1)
    assert at["memory_lower_bytes"] < 400 << 20 < at["memory_upper_bytes"]


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_a_build_for_each_setting(debug):
    """Each has its lines one further down."""
    folder = new_folder()
    for n in range(1, 5):
        source = folder / f"sized-{n}.c"
        source.write_text("\n" * n + (PROGRAMS / SOURCE).read_text())
        shutil.copy(build(source, "gcc", debug), folder / f"sized-{n}")
    command = ["env", "N={n}", "M=1", "K=1", folder / "sized-{n}", "three"]
    result = json.loads(model(folder / "runs", "--param", "n=1,2,3,4", "--", *command).stdout)
    tasks = [m for m in result["models"] if (m["kind"], m["metric"]) == ("task", "work")]
    assert len(tasks) == 1 and all(point["measured_ns"] for point in tasks[0]["points"])


def evaluate(models, curve, at, miss):
    def sum_of(terms):
        return sum(coefficient(t) * math.prod(map(factor, t["factors"])) for t in terms)

    def coefficient(term):
        return term["coefficient_ns"] + miss * term["miss_coefficient_ns"]

    def factor(f):
        return at[f["parameter"]] ** f["power"] * math.log2(at[f["parameter"]]) ** f["log2_power"]

    if "terms" in curve:
        return max(curve["least_ns"], sum_of(curve["terms"]))
    return max(
        sum(a["share"] * evaluate(models, models[a["model"]], at, miss) for a in branch["addends"])
        for branch in curve["branches"]
    )


@pytest.mark.timing
def test_the_terms_give_the_fitted_values():
    _, result, _ = three()
    for curve in result["models"]:
        assert len(curve["points"]) == result["runs"]
        for point in curve["points"]:
            got = evaluate(result["models"], curve, point["at"], point["miss"])
            assert got == pytest.approx(point["fitted_ns"], abs=1)


@pytest.mark.timing
def test_each_model_is_sampled_along_each_parameter():
    _, result, _ = three()
    for curve in result["models"][:1] + result["models"][2:]:
        assert [sweep["parameter"] for sweep in curve["sweeps"]] == ["n", "m", "k"]
        sweep = curve["sweeps"][0]
        assert {4, 6, 8, 10, 12, 48} < {sample["value"] for sample in sweep["samples"]}
        for sample in sweep["samples"]:
            at = sweep["at"] | {"n": sample["value"]}
            got = evaluate(result["models"], curve, at, sample["miss"])
            assert got == pytest.approx(sample["fitted_ns"], abs=1)
            assert sample["fitted_lower_ns"] <= sample["fitted_ns"] <= sample["fitted_upper_ns"]


@pytest.mark.timing
def test_stored_runs_are_fitted_again():
    folder, result, _ = three()
    at = ("--at", " n = 48, m=200 k=20,")
    assert ask("model", folder, *at) == result
    assert ask("model", "--at", "n=48,", "m=200,", "k=20,", folder) == result
    text = run(PARSPAN, "model", folder, *at).stdout
    assert all(words in text for words in ["Plan", "n^2 * k", "At n=48,m=200,k=20", "Cores"])
    assert max(map(len, text.splitlines())) <= 100
    rows = csv.DictReader(io.StringIO(run(PARSPAN, "model", folder, "--format=csv", *at).stdout))
    assert int(next(rows)["predicted_ns"]) == result["predictions"][0]["work_ns"]


@pytest.mark.timing
def test_export_for_extrap():
    folder, result, _ = three()
    text, lines = new_folder() / "runs.txt", new_folder() / "runs.jsonl"
    model(folder, "--extrap-text", text, "--extrap-jsonl", lines)
    assert text.read_text().startswith("PARAMETER n\nPARAMETER m\nPARAMETER k\nPOINTS ( 4 10 1 )")
    first = json.loads(lines.read_text().splitlines()[0])
    point = result["models"][0]["points"][0]
    assert first["params"] == point["at"] and first["metric"] == "work"
    assert first["value"] == pytest.approx(point["measured_ns"] / 1e9)


@pytest.mark.timing
def test_a_line_that_no_run_has_on_its_path_takes_over():
    command = ["env", "N={n}", build(SOURCE), "overtaken"]
    at = prediction(model(new_folder(), "--param", "n=2,4,6,8,10", "--at", "n=100", "--", *command))
    assert at["span_ns"] / MS == pytest.approx(5000, rel=0.15)
    assert at["sites"][0]["line"] == line_of(SOURCE, "rising") and "takes over" in at["verdict"]


@pytest.mark.timing
def test_threads_are_a_parameter_and_the_span_keeps_its_label():
    words = ["--param", "threads=1,2,3,4,6", "--at", "threads=12", "--", build(SOURCE), "shares"]
    result = json.loads(model(new_folder(), *words).stdout)
    at = result["predictions"][0]
    assert 9 < at["span_ns"] / MS < 20
    assert at["basis"] == result["models"][1]["basis"] == "as-scheduled"


@pytest.mark.timing
def test_a_failed_run_is_named_left_out_and_tried_again():
    folder = new_folder()
    done = fragile(folder, env={"FAIL_AT": 4})
    result = json.loads(done.stdout)
    assert "n=4 failed" in done.stderr and warns(result, "out of widgets")
    assert (folder / "n=4.log").read_text() == "out of widgets\n"
    assert 4 not in [point["at"]["n"] for point in result["models"][0]["points"]]
    assert prediction(done)["work_ns"] / MS == pytest.approx(1000, rel=0.1)
    assert [ask("model", folder)[key] for key in ("runs", "failures")] == [6, result["failures"]]
    assert json.loads(fragile(folder).stdout)["runs"] == 7


@pytest.mark.slow
def test_an_interrupted_experiment_resumes():
    folder = new_folder()
    assert "resumes" in fragile(folder, env={"STOP_AT": 5}, status=130).stderr
    assert "nothing is fitted" in model(folder, status=1).stderr
    done = fragile(folder, values=" 5, 4,3 2,1,")
    assert "reading 2 stored runs" in done.stderr and "probe 2 " not in done.stderr
    assert json.loads(done.stdout)["runs"] == 7 and not json.loads(done.stdout)["failures"]


def test_another_command_or_build_is_noticed():
    folder, program = new_folder(), new_folder() / "program"
    shutil.copy(build(SOURCE), program)
    fragile(folder, program=program, env={"STOP_AT": 3}, status=130)
    assert "another experiment" in fragile(folder, status=1).stderr
    shutil.copy(build(SOURCE, "gcc"), program)
    assert "has changed" in fragile(folder, program=program, status=1).stderr


def test_a_path_that_holds_something_else_is_refused():
    folder = new_folder()
    (folder / "thesis").write_text("mine")
    for path in [folder, folder / "thesis", record(build(SOURCE), "shares")]:
        assert "cannot keep the runs" in fragile(path, status=1).stderr
    assert os.listdir(folder) == ["thesis"] and (folder / "thesis").read_text() == "mine"
    assert "holds no experiment" in model(folder, status=2).stderr


def test_a_folder_in_use_is_refused():
    folder = new_folder()
    held = os.open(folder, os.O_RDONLY)
    fcntl.flock(held, fcntl.LOCK_EX)
    assert "is running" in fragile(folder, status=1).stderr
    os.close(held)


@pytest.mark.slow
def test_words_reach_the_program_as_they_are():
    folder = new_folder()
    values = ["n=1e1,", "20", ",30,", "40,"]
    done = model(folder, "--param", *values, "--", "echo", "$(x) ${n};{n}*", status=1)
    assert (folder / "n=10.log").read_text() == "$(x) ${n};1e1*\n"
    assert "the first 3 runs failed" in done.stderr


@pytest.mark.slow
def test_input_from_a_pipe_is_warned_of():
    reader, writer = os.pipe()
    os.write(writer, b"input")
    done = model(new_folder(), "--param", "n=1,2,3,4", "--", "echo", "{n}", stdin=reader, status=1)
    assert "redirect it from a file" in done.stderr
    os.close(reader)
    os.close(writer)


def test_one_rank_of_a_job_is_refused():
    rank = {"OMPI_COMM_WORLD_SIZE": 2, "OMPI_COMM_WORLD_RANK": 0}
    assert "one rank" in fragile(new_folder(), env=rank, status=2).stderr


FIVE = " ".join(f"--param {name}=1,2,3,4" for name in "abcde")


@pytest.mark.parametrize(
    "words, status, message",
    [
        ("--param n=1,2,2,3 -- true {n}", 2, "3 different values"),
        ("--param n=1,2,3,4k -- true {n}", 2, '"4k" is not one'),
        ("--param n=1, 2, 3, four -- true {n}", 2, '"four" is not one'),
        (FIVE + " --extrap-text t -- true {a}{b}{c}{d}{e}", 2, "--extrap-jsonl"),
        ("--param n=1,2,3,nan -- true {n}", 2, '"nan" is not one'),
        ("--param n=0,1,2,3 -- true {n}", 2, "above 0"),
        ("--param 1,2,3,4 -- true {n}", 2, "--param takes"),
        ("--param n=1,2,3,4 -- true n", 2, "never uses n"),
        ("--param n=1,2,3,4 -- true {n} {m}", 2, "no parameter"),
        ("--param n=1,2,3,4 --param n=5,6,7,8 -- true {n}", 2, "given twice"),
        ("--param n=1,2,3,4 --at m=9 -- true {n}", 2, "--at takes"),
        ("--param n=1,2,3,4 --at n=many -- true {n}", 2, "is not one"),
        ("--param n=1,2,3,4 --duration 1 -- true {n}", 2, "--duration"),
        ("--threads 1,2,3,4.5 -- true", 2, "whole numbers"),
        ("--param n=1,2,3,4 --cores 0 -- true {n}", 2, "--cores takes"),
        ("--param n=1,2,3,4", 2, "no program"),
        ("-- true", 2, "no parameter"),
        ("--param n=1,2,3,4 -- ./missing {n}", 127, "cannot run"),
    ],
)
def test_bad_input_is_refused_before_any_run(words, status, message):
    here = new_folder()
    assert message in run(PARSPAN, "model", *words.split(), status=status, cwd=here).stderr
    assert not os.listdir(here)


def test_other_verbs_do_not_load_lapack():
    loaded = run(PARSPAN, "--version", env={"LD_DEBUG": "files"}).stderr
    assert "libglib" in loaded and "lapack" not in loaded and "blas" not in loaded
