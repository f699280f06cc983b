"""The report in each format, the names in it, and doctor."""

import contextlib
import csv
import io
import json
import os
import pty
import re
import shutil
import subprocess
import unicodedata

import pytest

from harness import (
    PARSPAN, PREFIX, PROGRAMS, build, line_of, new_folder, profile, record, report, rows_at, run,
    warns,
)

SOURCE = "behaviour.c"
compilers = pytest.mark.parametrize("compiler", ["clang", "gcc"])


@pytest.fixture(scope="module")
def folder():
    return record(build(SOURCE, "gcc"), "tasks")


def assert_plain_and_narrow(text):
    assert not [c for c in text if unicodedata.category(c) == "Cc" and c != "\n"]
    for line in text.splitlines():
        width = sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in line)
        assert width <= 100 or line.startswith("  parspan whatif"), line  # it must stay whole


def table(*argv):
    rows = list(csv.DictReader(io.StringIO(run(PARSPAN, *argv, "--format", "csv").stdout)))
    assert all(None not in row and None not in row.values() for row in rows)
    return rows


def on_terminal(*argv, **env):
    ours, theirs = pty.openpty()
    text = b""
    with subprocess.Popen([PARSPAN, *argv], stdout=theirs, env={"TERM": "xterm"} | env):
        os.close(theirs)
        with open(ours, "rb", 0) as terminal, contextlib.suppress(OSError):
            while more := terminal.read(4096):
                text += more
    return text.decode().replace("\r\n", "\n")


def copy_of(binary):
    return shutil.copy(binary, new_folder() / binary.name)


def task_site(result):
    (site,) = (site for site in result["sites"] if site["kind"] == "task")
    return site


def assert_task_is_named(result):
    assert [task_site(result)] == rows_at(result["sites"], SOURCE, "task")
    assert task_site(result)["function"] == "four_tasks"
    assert os.path.samefile(task_site(result)["file"], PROGRAMS / SOURCE)


def test_first_screen_has_the_figures_and_the_critical_line(folder):
    text = run(PARSPAN, "report", folder).stdout
    screen = "\n".join(text.splitlines()[:24])
    for words in ["Work", "Span", "Parallelism", f"{SOURCE}:{line_of(SOURCE, 'task')}"]:
        assert words in screen
    assert_plain_and_narrow(text)


@pytest.mark.parametrize("case", ["locked", "forks"])
def test_every_table_fits(case):
    folder = record(build(SOURCE), case, "x" * 300, "界" * 80, "\033[31m\n")
    assert_plain_and_narrow(run(PARSPAN, "report", "--all", folder).stdout)


@pytest.mark.parametrize("verb", ["run", "record", "report", "model", "doctor"])
def test_help(verb):
    text = run(PARSPAN, verb, "--help").stdout
    assert f"parspan {verb}" in text and verb in run(PARSPAN, "--help").stdout
    assert_plain_and_narrow(text)


def test_colour_is_only_for_a_terminal_that_wants_it(folder):
    plain = run(PARSPAN, "report", folder).stdout
    coloured = on_terminal("report", folder)
    assert coloured != plain == re.sub("\033\\[[0-9;]*m", "", coloured)
    assert on_terminal("report", folder, NO_COLOR="") == coloured
    assert on_terminal("report", folder, NO_COLOR="1") == plain
    assert on_terminal("report", folder, TERM="dumb") == plain
    assert on_terminal("report", "-o", folder.parent / "text", folder) == ""
    assert (folder.parent / "text").read_text() == plain


@pytest.mark.timing
def test_json_keys_and_sums(folder):
    result = report(folder)
    assert set(result) >= {
        "schema", "warnings", "work_ns", "span_ns", "parallelism", "overhead_ns", "elapsed_ns",
        "blocked_ns", "tasks", "clock", "complete", "sites", "regions", "functions", "locks",
        "critical_path", "processes",
    }
    assert set(task_site(result)) >= {
        "file", "line", "function", "kind", "count", "work_ns", "span_ns", "parallelism",
        "critical_ns", "basis",
    }
    assert result["tasks"] == task_site(result)["count"] == 4
    assert result["parallelism"] == pytest.approx(result["work_ns"] / result["span_ns"])
    critical = [site["critical_ns"] for site in result["sites"]]
    assert critical == sorted(critical, reverse=True) and sum(critical) == result["span_ns"]
    assert sum(step["critical_ns"] for step in result["critical_path"]) == result["span_ns"]


@pytest.mark.timing
def test_locks_in_json_and_csv():
    folder = record(build(SOURCE), "locked")
    lock = report(folder)["locks"][0]
    row = next(row for row in table("report", folder) if row["record"] == "lock")
    for key in ["file", "line", "held_ns", "wait_ns"]:
        assert row[key] == str(lock[key])


@pytest.mark.timing
def test_csv_agrees_with_json(folder):
    result = report(folder)
    rows = table("report", folder)
    whole, *sites = (row for row in rows if row["record"] in ("program", "site"))
    for row, same in zip([whole, *sites], [result, *result["sites"]], strict=True):
        assert (int(row["work_ns"]), int(row["span_ns"])) == (same["work_ns"], same["span_ns"])


def test_warnings_stay_out_of_csv():
    folder = record(build("omp-worksharing.c"), "region_if_false")
    done = run(PARSPAN, "report", "--format", "csv", folder)
    assert "counts as serial" in done.stderr and "counts as serial" not in done.stdout


@pytest.mark.parametrize("form, start", [("json", "{"), ("csv", "record,"), ("text", "hello")])
def test_program_output_stays_out_of_data(form, start):
    argv = ["run", "--format", form, "--", build(SOURCE), "streams"]
    done = run(PARSPAN, *argv, stdin=None, input="hello\n", cwd=new_folder())
    assert done.stdout.startswith(start) and ("hello" in done.stderr) == (form != "text")


@compilers
@pytest.mark.parametrize("name", [
    b'a,b"c;d.c', b"\033[2Jred\n\r\x1f.c", b"\xff\xfe.c", b"%s%n.c", ("界" * 70 + ".c").encode(),
], ids=["separators", "controls", "not UTF-8", "format", "wide"])
def test_odd_file_name_stays_text(compiler, name):
    literal = "".join(f"\\{byte:03o}" for byte in name)
    folder = record(build("behaviour_names.c", compiler, f'-DSOURCE="{literal}"'))
    assert_plain_and_narrow(run(PARSPAN, "report", "--all", folder).stdout)
    region = next(site for site in report(folder)["sites"] if site["kind"] == "parallel")
    assert region["line"] == 101
    assert region["file"].endswith(name.decode(errors="replace").replace("\x1f", "?"))
    assert "101" in [row["line"] for row in table("report", folder)]


REORDERING = "\u202e\u202a\u2066\u2069\u200f\u061c\u009b"


@pytest.fixture(scope="module")
def reordered():
    literal = "".join(f"\\{byte:03o}" for byte in f"a{REORDERING}z.c".encode())
    binary = build("behaviour_names.c", "gcc", f'-DSOURCE="{literal}"')
    folder = record(binary, REORDERING)
    return folder.rename(folder.with_name(REORDERING))


@pytest.mark.parametrize("form", ["text", "json", "csv", "html"])
@pytest.mark.parametrize("verb", [
    ["report"], ["advise"], ["predict"], ["diagnose"], ["variance"], ["diff", REORDERING],
    ["whatif", "--speedup", "serial:end=2"],
], ids=lambda verb: verb[0])
def test_no_verb_prints_reordering_controls(reordered, verb, form):
    done = run(PARSPAN, *verb, "--format", form, reordered, cwd=reordered.parent)
    assert not set(REORDERING) & set(done.stdout + done.stderr)
    assert form != "html" or "\\u202e" not in done.stdout


@pytest.mark.parametrize("form", ["perfetto", "folded", "dot"])
def test_exports_replace_reordering_controls(reordered, form):
    text = run(PARSPAN, "export", "--to", form, reordered).stdout
    assert "a???????z.c" in text and not set(REORDERING) & set(text)


def test_json_escapes_reordering_controls(reordered):
    text = run(PARSPAN, "report", "--format", "json", reordered).stdout
    assert text.isascii() and json.loads(text)["command"][1] == REORDERING


def test_messages_replace_reordering_controls():
    assert "??????? does not exist" in run(PARSPAN, "report", REORDERING, status=1).stderr


def test_odd_function_name_stays_text():
    binary = copy_of(build("behaviour_names.c", "gcc", "-g0"))
    name = '=1+1,"\033c'
    run("objcopy", "--redefine-sym", f"work._omp_fn.0={name}._omp_fn.0", binary)
    folder = record(binary)
    assert_plain_and_narrow(run(PARSPAN, "report", folder).stdout)
    assert name in [site["function"] for site in report(folder)["sites"]]
    assert f"'{name}" in [row["function"] for row in table("report", folder)]


@compilers
@pytest.mark.parametrize("flag", ["-gdwarf-4", "-gdwarf-5", "-gsplit-dwarf", "-gz", "-no-pie"])
def test_lines(compiler, flag):
    assert_task_is_named(profile(build(SOURCE, compiler, flag), "brief"))


@compilers
def test_separate_debug_file(compiler):
    binary = copy_of(build(SOURCE, compiler))
    run("objcopy", "--only-keep-debug", binary, f"{binary}.debug")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={binary}.debug", binary)
    assert_task_is_named(profile(binary, "brief"))


@compilers
def test_without_debug_information(compiler):
    result = profile(build(SOURCE, compiler, "-g0"), "tasks")
    assert "four_tasks" in [site["function"] for site in result["sites"]]
    assert task_site(result)["line"] is None and warns(result, "build it with -g")


@compilers
def test_stripped(compiler):
    folder = record(build(SOURCE, compiler, "-g0", "-s"), "tasks")
    site = task_site(report(folder))
    assert site["function"] is None and site["module"].endswith("behaviour")
    assert f"behaviour+{site['offset']:#x}" in run(PARSPAN, "report", folder).stdout


@pytest.mark.parametrize("fate", ["rebuilt", "deleted"])
def test_names_outlive_the_binary(fate):
    binary = copy_of(build(SOURCE, "gcc"))
    folder = record(binary, "brief")
    before = report(folder)
    os.unlink(binary)
    if fate == "rebuilt":
        shutil.copy(build(SOURCE), binary)
    assert report(folder) == before
    assert_task_is_named(before)


def test_rebuild_is_noticed_where_names_were_not_stored():
    binary, folder = copy_of(build(SOURCE)), new_folder()
    tool = next(PREFIX.rglob("libparspan-ompt.so"))
    run(binary, "brief", env={"OMP_TOOL_LIBRARIES": tool, "PARSPAN_OUTPUT": folder})
    shutil.copy(build(SOURCE, "gcc"), binary)
    result = report(folder)
    assert warns(result, "changed or gone") and not any(site["line"] for site in result["sites"])


def test_doctor_says_the_same_in_each_format():
    result = json.loads(run(PARSPAN, "doctor", "--format", "json").stdout)
    states = [(check["name"], check["status"]) for check in result["checks"]]
    assert result["schema"] and result["warnings"] == [] and ("tool library", "ok") in states
    assert [(row["name"], row["status"]) for row in table("doctor")] == states
    text = run(PARSPAN, "doctor").stdout
    assert all(re.search(f"^  {name} +{status} ", text, re.M) for name, status in states)
    assert_plain_and_narrow(text)
