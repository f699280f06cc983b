"""Each mistake gets one message that names the cause, and costs the user nothing else."""

import os
import resource
import shutil

import pytest

from harness import PARSPAN, PREFIX, build, new_folder, record, report, run, warns

unprivileged = pytest.mark.skipif(os.geteuid() == 0, reason="permissions do not stop root")


@pytest.fixture
def program():
    return build("behaviour.c")


@pytest.fixture
def here():
    return new_folder()


def refusal(*argv, status=1, **how):
    done = run(PARSPAN, *argv, status=status, **how)
    assert done.stdout == ""
    assert done.stderr.startswith("parspan: ") and done.stderr.count("\n") == 1, done.stderr
    return done.stderr


def make_file(path, content, mode=0o755):
    path.write_bytes(content)
    path.chmod(mode)
    return path


def only_part(folder):
    (part,) = folder.glob("*.part")
    return part


@pytest.mark.parametrize("argv, words", [
    (["frobnicate"], "frobnicate"),
    (["record"], "no program"),
    (["run", "--"], "no program"),
    (["record", "--bogus", "--", "true"], "--bogus"),
    (["record", "--threads"], "--threads"),
    (["record", "--threads", "0", "--", "true"], "--threads"),
    (["record", "--threads", "-1", "--", "true"], "--threads"),
    (["record", "--threads", "2x", "--", "true"], "2x"),
    (["record", "--threads", "99999999999999999999", "--", "true"], "--threads"),
    (["record", "--clock", "sundial", "--", "true"], "sundial"),
    (["record", "-o", "", "--", "true"], "-o"),
    (["run", "--format", "yaml", "--", "true"], "yaml"),
    (["report", "--format", b"\xff"], "--format"),
    (["report", "one", "two"], "one profile"),
    (["doctor", "who"], "who"),
])
def test_wrong_usage(here, argv, words):
    assert words in refusal(*argv, status=2, cwd=here)
    assert os.listdir(here) == []


def test_no_verb_shows_the_usage():
    done = run(PARSPAN, status=2)
    assert done.stdout == "" and done.stderr == run(PARSPAN, "--help").stdout


@pytest.mark.parametrize("verb", ["record", "run"])
@pytest.mark.parametrize("name", ["no-such-program", "./no-such-program", ""])
def test_missing_program(here, verb, name):
    assert f"cannot run {name}" in refusal(verb, "--", name, status=127, cwd=here)
    assert os.listdir(here) == []


def test_program_here_but_not_on_the_path(program, here):
    shutil.copy(program, here / "solver")
    assert "./solver" in refusal("record", "--", "solver", status=127, cwd=here)


def test_program_that_cannot_be_executed(here):
    for path in [make_file(here / "notes", b"text", 0o644), here]:
        assert "not an executable" in refusal("record", "--", path, status=126, cwd=here)


def test_missing_interpreter(here):
    script = make_file(here / "script", b"#!/no/such/shell\n")
    assert "interpreter" in refusal("record", "--", script, status=127, cwd=here)
    assert os.listdir(here) == ["script"]


def test_program_that_never_uses_openmp(program, here):
    for command in [["true"], [program, "serial"]]:
        done = run(PARSPAN, "run", "--", *command, status=None, cwd=here)
        assert "never used OpenMP" in done.stderr and done.stderr.count("\n") == 1
        assert "Work" not in done.stdout and os.listdir(here) == []


def test_program_that_fails_before_openmp_keeps_its_status(here):
    assert "ended before" in refusal("record", "--", "sh", "-c", "exit 9", status=9, cwd=here)


@pytest.mark.parametrize("flags", [["-static"], ["-static", "-s"], ["-l:libgomp.a"]])
def test_static_runtime(here, flags):
    binary = build("plugin.c", "gcc", "-DWITH_MAIN", "-Wl,--as-needed", *flags)
    assert "linked statically" in refusal("record", "--", binary, cwd=here)


@pytest.mark.parametrize("kind", ["missing", "text", "other library"])
def test_unusable_runtime(here, kind):
    runtime = here / "libomp.so"
    if kind == "text":
        runtime.write_text("text")
    elif kind == "other library":
        shutil.copy(build("plugin_tls.c", "gcc", "-shared", "-fPIC"), runtime)
    command = [build("behaviour.c", "clang"), "brief"]
    message = refusal("record", "--runtime", runtime, "--", *command, cwd=here)
    assert f"cannot use {runtime}" in message


@pytest.mark.parametrize("path", ["missing/profile", "file/profile", "x" * 300])
def test_impossible_output_path(program, here, path):
    (here / "file").touch()
    assert f"cannot record to {path}" in refusal("record", "-o", path, program, "serial", cwd=here)


def test_file_size_limit_of_zero(program, here):
    def forbid_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    assert "too large" in refusal("record", program, "serial", cwd=here, preexec_fn=forbid_files)
    assert os.listdir(here) == []


@unprivileged
def test_unwritable_output_path(program, here):
    here.chmod(0o555)
    assert "Permission denied" in refusal("record", "--", program, "serial", cwd=here)


@pytest.mark.parametrize("victim", ["out", "out/thesis.tex", "out/download.part"])
def test_foreign_output_path_is_left_alone(program, here, victim):
    (here / victim).parent.mkdir(exist_ok=True)
    (here / victim).write_text("precious")
    assert "other than a profile" in refusal("record", "-o", here / "out", program, "serial")
    assert (here / victim).read_text() == "precious" and os.listdir(here) == ["out"]


@pytest.mark.parametrize("victim", ["profile.old/notes", "profile.old"])
def test_files_in_or_beside_a_profile_are_left_alone(program, victim):
    folder = record(program, "brief")
    notes = folder.parent / victim
    notes.parent.mkdir(exist_ok=True)
    notes.write_text("precious")
    assert "holds something" in refusal("record", "-o", folder, program, "serial")
    assert notes.read_text() == "precious" and report(folder)["complete"]


def test_empty_folder_is_accepted(program, here):
    run(PARSPAN, "record", "-o", here, program, "brief")
    assert report(here)["complete"]


def test_output_through_a_link_stays_where_the_link_points(program, here):
    (here / "disk").mkdir()
    (here / "link").symlink_to("disk")
    for case in ["brief", "locked", "streams"]:
        run(PARSPAN, "record", "-o", here / "link", program, case)
    assert (here / "link").is_symlink() and report(here / "disk")["command"][1] == "streams"


def test_tool_alone_refuses_a_foreign_path_and_lets_the_program_run(program, here):
    (here / "notes").touch()
    tool = next(PREFIX.rglob("libparspan-ompt.so"))
    done = run(program, "keeps_errno", env={"OMP_TOOL_LIBRARIES": tool, "PARSPAN_OUTPUT": here})
    assert done.stdout == "0\n" and os.listdir(here) == ["notes"]
    assert "other than a profile" in done.stderr and done.stderr.count("\n") == 1


def test_recorder_keeps_controls_in_a_path_from_the_terminal(program, here):
    env = {"LD_PRELOAD": next(PREFIX.rglob("libparspan-ompt.so")),
           "PARSPAN_OUTPUT": here / "no/é\u202e\x1b\x9b字/profile"}
    assert "no/é???字/profile" in run(program, "keeps_errno", env=env).stderr


def test_missing_profile(here):
    assert "parspan.data does not exist" in refusal("report", cwd=here)


def test_path_that_is_no_profile(program, here):
    assert "holds no profile" in refusal("report", here)
    assert "not a profile" in refusal("report", program)


def test_profile_without_parts(program):
    folder = record(program, "brief")
    only_part(folder).unlink()
    assert "is empty" in refusal("report", folder)


@pytest.mark.parametrize("size", [0, 5, 100, 4096])
def test_profile_cut_off_before_its_events(program, size):
    folder = record(program, "brief")
    os.truncate(only_part(folder), size)
    assert "cut off" in refusal("report", folder)


@pytest.mark.parametrize("damage", ["cut off", "overwritten"])
def test_profile_damaged_midway_is_incomplete(program, damage):
    folder = record(program, "many_tasks")
    data = only_part(folder).read_bytes()
    middle = len(data) // 2
    rest = b"" if damage == "cut off" else b"\xa5" * 5000 + data[middle + 5000:]
    only_part(folder).write_bytes(data[:middle] + rest)
    result = report(folder)
    assert not result["complete"] and warns(result, "cut off or damaged")


def test_unwritable_report(program, here):
    folder = record(program, "brief")
    assert "cannot write" in refusal("report", "-o", here / "missing" / "report", folder)
    assert "No space left" in refusal("report", "-o", "/dev/full", folder)
