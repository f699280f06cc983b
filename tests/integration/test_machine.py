"""`parspan machine`, and --machine in the other verbs."""

import functools

import pytest
from harness import PARSPAN, ask, build, new_folder, record, run

VERBS = [["report"], ["predict"], ["advise"], ["diagnose"], ["whatif", "--speedup", "load=2"]]


@functools.cache
def stages():
    return record(build("whatif.c"), "stages")


def test_the_known_machines_are_listed_and_credit_their_sources():
    names = [line.split()[0] for line in run(PARSPAN, "machine", "--list").stdout.splitlines()]
    assert names == ["default", "grace-72", "xeon-6975p-96", "epyc-9r45-96"]
    assert "University of Bristol" in run(PARSPAN, "machine", "--show", "Grace-72").stdout


@pytest.mark.slow
def test_this_machine_s_description_serves_a_forecast():
    path = new_folder() / "node.machine"
    run(PARSPAN, "machine", "-o", path)
    lines = dict(line.split(" = ") for line in path.read_text().splitlines() if " = " in line)
    assert 0.5 < float(lines["triad_gb_per_s"].split(",")[0].removeprefix("1:")) < 500
    forecast = ask("report", stages(), "--machine", path)["forecast"]
    assert (forecast["machine"], forecast["cores"]) == (lines["name"], int(lines["cores"]))


def test_a_shown_description_saved_on_windows_gives_the_same_forecast():
    path = new_folder() / "copy"
    text = run(PARSPAN, "machine", "--show", "epyc-9r45-96").stdout
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    copy, known = (ask("report", stages(), "--machine", name) for name in (path, "epyc-9r45-96"))
    assert copy["forecast"] == known["forecast"] and known["forecast"]["cores"] == 96


@pytest.mark.parametrize("verb", VERBS, ids=lambda verb: verb[0])
@pytest.mark.parametrize("options, words", [
    (["--machine", "grace"], "The known machines are default, grace-72"),
    (["--machine", "/"], "no machine's description"),
    (["--machine", "grace-72", "--cores", 73], "72"),
])
def test_bad_machines(verb, options, words):
    assert words in run(PARSPAN, *verb, stages(), *options, status=2).stderr


def test_run_refuses_a_bad_machine_before_it_starts_the_program():
    done = run(PARSPAN, "run", "--machine", "grace", "--", "echo", "started", status=2,
               cwd=new_folder())
    assert not done.stdout
