"""An output file replaces nothing that a verb reads or runs."""

import os
import platform
import shutil

import pytest

from harness import PARSPAN, PROGRAMS, build, new_folder, record, report, run

READERS = [
    ["report"], ["advise"], ["predict"], ["diagnose"], ["variance"], ["export", "--to", "dot"],
    ["whatif", "--speedup", "serial:end=2"],
]
RUNNERS = [
    pytest.param(["loops", "-o"], id="loops", marks=pytest.mark.skipif(
        platform.machine() != "x86_64", reason="loops rewrites x86-64 code")),
    pytest.param(["diff", "--threads", "1,2", "-o"], id="diff"),
    pytest.param(["model", "--param", "n=1,2,3,4", "--extrap-text"], id="model"),
]


@pytest.fixture(scope="module")
def original():
    return record(build("behaviour.c"), "brief", options=["--repeat", 2])


@pytest.fixture
def here(original):
    folder = new_folder()
    for name in "one", "two":
        shutil.copytree(original, folder / name)
    shutil.copy(build("behaviour.c"), folder / "program")
    return folder


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def refusal(here, *words, **how):
    """Nothing in the folder has changed, so nothing was recorded either."""
    before = contents(here)
    done = run(PARSPAN, *words, cwd=here, status=1, **how)
    assert contents(here) == before and done.stdout == ""
    assert done.stderr.endswith(". Choose another file.\n") and done.stderr.count("\n") == 1
    return done.stderr


@pytest.mark.parametrize("verb", READERS, ids=lambda verb: verb[0])
def test_readers_spare_the_profile_and_the_program(here, verb):
    assert "of a profile" in refusal(here, *verb, "one", "-o", next(here.glob("one/*.part")))
    assert "a program" in refusal(here, *verb, "one", "-o", "program")


@pytest.mark.parametrize("pattern", ["*.part", "*.samples", "parspan-run", "run-2/parspan-run"])
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_links_are_seen_through(here, pattern, link):
    link(next((here / "one").glob(pattern)), here / "link")
    refusal(here, "report", "one", "-o", "link")


@pytest.mark.parametrize("path", [
    "./two/../one//parspan-run", "alias/parspan-run", "two/parspan-run", "one/1-0.part",
    "one/run-3", "dangling",
])
def test_names_that_a_profile_needs(here, path):
    (here / "alias").symlink_to("one")
    (here / "dangling").symlink_to("one/1-0.part")
    refusal(here, "report", "one", "-o", path)


@pytest.mark.parametrize("words", [
    ["diff", "one", "two"], ["diff", "two", "one"], ["predict", "one", "two"],
    ["whatif", "one", "--swap", "serial:end=two"],
], ids=" ".join)
def test_either_profile(here, words):
    os.link(here / "two/parspan-run", here / "link")
    refusal(here, *words, "-o", "link")


def test_doctor_spares_a_program(here):
    refusal(here, "doctor", "-o", "program")


def test_sources_and_scripts_are_spared():
    here = new_folder()
    shutil.copy(PROGRAMS / "behaviour.c", here)
    (here / "main.py").write_text("precious")
    program = build(here / "behaviour.c")
    assert "source" in refusal(here, "report", record(program, "brief"), "-o", "behaviour.c")
    profile = record(build("behaviour_names.c"), "-u", "main.py", cwd=here)
    assert "command names" in refusal(here, "report", profile, "-o", "main.py")


@pytest.mark.parametrize("verb", RUNNERS)
@pytest.mark.parametrize("victim", ["program", "script", "input", "option", "stdin"])
def test_runners_spare_the_program_and_its_input(here, verb, victim):
    (here / "script").write_text("exec ./program brief\n")
    (here / "script").chmod(0o755)
    for name in "input", "option", "stdin":
        (here / name).write_text("precious")
    os.link(here / victim, here / "link")
    with open(here / "stdin") as stdin:
        words = [*verb, "link", "--", "script", "{n}", "input", "--from=option"]
        refusal(here, *words, stdin=stdin, env={"PATH": f"{here}:{os.environ['PATH']}"})


@pytest.mark.parametrize("path", ["parspan.data-threads-2", "parspan.data-threads-2/parspan-run"])
def test_a_profile_that_is_still_to_be_recorded(here, path):
    refusal(here, "diff", "--threads", "1,2", "-o", path, "--", "./program", "brief")


@pytest.mark.slow
def test_model_spares_its_runs_and_their_inputs(here):
    (here / "in-3").write_text("precious")
    command = ["--param", "n=1,2,3,4", "--", "env", "N={n}", "FILE=in-{n}", "./program", "brief"]
    refusal(here, "model", "--extrap-jsonl", "in-3", *command)
    both = ["--extrap-text", "out", "--extrap-jsonl", "./out"]
    assert "its own file" in run(PARSPAN, "model", *both, *command, cwd=here, status=2).stderr
    run(PARSPAN, "model", "--extrap-text", "parspan.model/out", *command, cwd=here)
    for name in "parspan-experiment", "n=1.log", "n=1/parspan-run":
        refusal(here, "model", "--extrap-text", f"parspan.model/{name}")


@pytest.mark.parametrize("path", ["earlier", "one/report.txt", "/dev/null", "/dev/stdout"])
def test_other_files_are_written_again_and_again(here, path):
    for _ in range(2):
        done = run(PARSPAN, "report", "one", "-o", path, cwd=here)
    assert path == "/dev/null" or "Span" in (done.stdout or (here / path).read_text())
    assert report(here / "one")["complete"]
