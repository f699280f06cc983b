"""The program behaves as it would without parspan, and its profile survives how it ends."""

import contextlib
import json
import os
import resource
import signal
import subprocess

import pytest

from harness import (
    PARSPAN, PREFIX, assert_figures, build, is_near, new_folder, profile, profile_without_launcher,
    record, report, rows_at, run, warns,
)


@pytest.fixture(params=["clang", "gcc"])
def either(request):
    return build("behaviour.c", request.param)


@pytest.fixture
def program():
    return build("behaviour.c")


@pytest.fixture
def folder():
    return new_folder() / "profile"


def launch(folder, *command, **how):
    return run(PARSPAN, "record", "-o", folder, "--threads", 2, "--", *command, **how)


def reset_signals():
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)


@contextlib.contextmanager
def waiting(folder, *command):
    """A recording whose program has used OpenMP, and ends when its input does."""
    argv = [PARSPAN, "record", "-o", folder, "--", *command]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, start_new_session=True, preexec_fn=reset_signals, **pipes) as child:
        assert child.stdout.readline() == b"ready\n"
        yield child


def case_of(folder):
    return report(folder)["command"][1]


def test_streams_pass_through(either, folder):
    done = launch(folder, either, "streams", stdin=None, input="one\ntwo")
    assert (done.stdout, done.stderr) == ("one\ntwo", "to stderr\n")


@pytest.mark.parametrize("separator", [["--"], []])
def test_arguments_pass_through(program, folder, separator):
    words = [b"two words", b"", b"\xff\xfe", b"--threads", b"-o", b"--", b"--help", b"$HOME *"]
    done = run(PARSPAN, "record", "-o", folder, *separator, program, "print_arguments", *words)
    assert [bytes.fromhex(line) for line in done.stdout.splitlines()] == words
    assert report(folder)["command"][2:] == [w.decode(errors="replace") for w in words]


def test_errno_is_kept(either, folder):
    assert launch(folder, either, "keeps_errno").stdout == "0\n"


def test_signal_settings_and_descriptors_are_inherited(either, folder):
    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    with open(os.devnull) as extra:
        # One thread, since the recorder opens a file for a moment in whichever thread it is on.
        how = {"preexec_fn": prepare, "pass_fds": [extra.fileno()], "env": {"OMP_THREAD_LIMIT": 1}}
        plain = run(either, "print_inherited", **how).stdout
        assert f"signal {signal.SIGHUP:d} ignored" in plain
        assert launch(folder, either, "print_inherited", **how).stdout == plain


@pytest.mark.parametrize("closed", [[0], [1], [0, 1, 2]])
def test_standard_descriptors_may_be_closed(either, folder, closed):
    launch(folder, either, "streams", preexec_fn=lambda: [os.close(fd) for fd in closed])
    assert report(folder)["complete"]


@pytest.mark.parametrize("verb", ["record", "run"])
@pytest.mark.parametrize("status", [0, 1, 2, 42, 255])
def test_exit_status_passes_through(program, folder, verb, status):
    done = run(PARSPAN, verb, "-o", folder, "--", program, "status", status, status=status)
    assert done.stderr == "" and report(folder)["complete"]


@pytest.mark.timing
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV, signal.SIGTERM])
def test_killed_program_leaves_an_incomplete_profile(program, folder, number):
    launch(folder, program, "raises", int(number), status=128 + number)
    result = report(folder)
    assert not result["complete"] and warns(result, f"killed by signal {number:d}")
    assert "incomplete" in result["verdict"]
    assert_figures(result, 120, 30)
    assert rows_at(result["sites"], "behaviour.c", "task")


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGXCPU", "SIGRTMIN"])
def test_signal_to_parspan_reaches_the_handler(program, folder, name):
    number = signal.Signals[name]
    with waiting(folder, program, "handles", f"{number:d}") as child:
        child.send_signal(number)
        assert child.wait(60) == number
    assert report(folder)["tasks"] == 4


def test_signal_to_the_group_ends_only_the_program(program, folder):
    with waiting(folder, program, "awaits_input") as child:
        os.killpg(child.pid, signal.SIGINT)
        assert child.wait(60) == 128 + signal.SIGINT
    assert warns(report(folder), "killed by signal 2")


def test_profile_reads_after_parspan_itself_is_killed(program, folder):
    launch(folder, program, "brief")
    with waiting(folder, program, "awaits_input") as child:
        os.killpg(child.pid, signal.SIGKILL)
    result = report(folder)
    assert not result["complete"] and rows_at(result["sites"], "behaviour.c", "task")
    assert case_of(f"{folder}.old") == "brief"


def test_profile_reads_while_it_is_recorded(program, folder):
    with waiting(folder, program, "awaits_input"):
        result = report(folder)
    assert result["tasks"] == 4 and warns(result, "still running")
    assert report(folder)["complete"]


def test_second_recording_at_one_path_is_refused(program, folder):
    with waiting(folder, program, "awaits_input") as first:
        second = launch(folder, program, "streams", status=1)
    assert "another recording" in second.stderr and len(second.stderr.splitlines()) == 1
    assert first.returncode == 0 and case_of(folder) == "awaits_input"


@pytest.mark.timing
@pytest.mark.parametrize("threads", [1, 2])
def test_exit_in_a_region(either, threads):
    result = profile(either, "exits_in_region", threads=threads, status=7)
    assert_figures(result, 120, 30)
    assert warns(result, "exited inside a parallel region")


@pytest.mark.timing
@pytest.mark.parametrize("compiler, threads", [("clang", 2), ("gcc", 1)])
def test_forked_child_gets_its_own_part(compiler, threads, folder):
    """With or without parspan, libgomp hangs in the child of a process that had workers."""
    program = build("behaviour.c", compiler)
    done = run(PARSPAN, "record", "-o", folder, "--threads", threads, "--", program, "forks")
    assert done.stdout == "child 0\n"
    parent, child = report(folder)["processes"]
    assert_figures(parent, 120, 30)
    assert_figures(child, 60, 15)
    assert parent["pid"] != child["pid"] and parent["complete"] and child["complete"]


@pytest.mark.timing
def test_forked_child_without_openmp_leaves_no_part(either, folder):
    assert launch(folder, either, "forks_idle_child").stdout == "child 0\n"
    result = report(folder)
    assert len(result["processes"]) == 1 and result["complete"]
    assert_figures(result, 120, 30)


@pytest.mark.timing
def test_exec_starts_a_new_part(either):
    result = profile(either, "execs", either, "tasks")
    after, before = result["processes"]
    assert after["pid"] == before["pid"] and after["complete"] and before["complete"]
    assert is_near(rows_at(result["sites"], "behaviour.c", "task")[0]["work_ns"], 120)


def test_gcc_program_started_by_a_clang_program_is_observed(program):
    result = profile(program, "execs", build("behaviour.c", "gcc"), "tasks")
    assert result["complete"] and result["tasks"] == 4
    assert "libgomp" in result["runtimes"][0]["path"]


def test_program_may_change_directory(program):
    here = new_folder()
    run(PARSPAN, "record", "--", program, "changes_directory", cwd=here)
    result = json.loads(run(PARSPAN, "report", "--format", "json", cwd=here).stdout)
    assert result["complete"] and result["tasks"] == 300000


def test_program_may_close_every_descriptor(either):
    own = new_folder() / "own"
    result = profile(either, "closes_descriptors", own)
    assert own.read_text() == "mine"
    assert result["complete"] and result["tasks"] == 300004


def test_file_size_limit_stops_only_the_recording(program, folder):
    done = launch(folder, program, "limits_file_size")
    assert done.stdout == "finished\n"
    assert done.stderr.count("parspan:") == 1 and "File too large" in done.stderr
    result = report(folder)
    assert not result["complete"] and warns(result, "File too large")


@pytest.mark.timing
def test_small_stack_limit_is_the_programs_alone(either, folder):
    limit = 128 * 1024
    how = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_STACK, (limit, limit))}
    command = ["sh", "-c", 'ulimit -Ss; ulimit -Hs; exec "$0" tasks', either]
    assert launch(folder, *command, **how).stdout == "128\n128\n"
    result = json.loads(run(PARSPAN, "report", "--format", "json", folder, **how).stdout)
    assert result["complete"] and rows_at(result["sites"], "behaviour.c", "task")
    assert "behaviour.c:" in run(PARSPAN, "run", "-o", folder, either, "tasks", **how).stdout
    run(PARSPAN, "whatif", "--speedup", "serial:end=2", "--format", "html", folder, **how)


def test_previous_profile_is_kept(program, folder):
    for case in ["brief", "locked", "streams"]:
        launch(f"{folder}/", program, case)
    assert (case_of(folder), case_of(f"{folder}.old")) == ("streams", "locked")
    assert sorted(os.listdir(folder.parent)) == ["profile", "profile.old"]


def test_failed_recording_puts_the_previous_profiles_back(program, folder):
    for case in ["brief", "locked"]:
        launch(folder, program, case)
    assert "no profile was made" in launch(folder, program, "serial", status=None).stderr
    assert (case_of(folder), case_of(f"{folder}.old")) == ("locked", "brief")
    assert sorted(os.listdir(folder.parent)) == ["profile", "profile.old"]


def test_temporary_links_are_removed():
    temporary = new_folder()
    record(build("behaviour.c", "gcc"), "brief", env={"TMPDIR": temporary})
    assert os.listdir(temporary) == []


def test_temporary_folder_may_be_relative():
    program = build("behaviour.c", "gcc")
    command = [program, "execs", "/bin/sh", "-c", 'cd / && "$0" tasks', program]
    result = profile(*command, env={"TMPDIR": "."}, cwd=new_folder())
    assert result["complete"] and result["tasks"] == 4


def test_variables_stand_for_options(program, folder):
    settings = {"PARSPAN_OUTPUT": folder, "PARSPAN_THREADS": 3, "PARSPAN_CLOCK": "wall"}
    run(PARSPAN, "record", "--", program, "brief", env=settings)
    result = json.loads(run(PARSPAN, "report", "--format", "json", env=settings).stdout)
    assert (result["largest_team"], result["clock"]) == (3, "wall")


@pytest.mark.timing
def test_tool_works_without_the_launcher(program):
    result = profile_without_launcher(program, "tasks")
    assert_figures(result, 120, 30)
    assert result["complete"] and rows_at(result["sites"], "behaviour.c", "task")
    assert warns(result, "Recorded without `parspan record`")


def test_tool_alone_keeps_the_previous_profile(program, folder):
    tool = next(PREFIX.rglob("libparspan-ompt.so"))
    for case in ["brief", "locked"]:
        run(program, case, env={"OMP_TOOL_LIBRARIES": tool, "PARSPAN_OUTPUT": folder})
    assert (case_of(folder), case_of(f"{folder}.old")) == ("locked", "brief")
