"""--repeat puts several runs into one profile, which is replaced and guarded as a whole."""

import os
import signal
import subprocess

import pytest

from harness import PARSPAN, build, new_folder, report, run


@pytest.fixture
def program():
    return build("behaviour.c")


@pytest.fixture
def folder():
    return new_folder() / "profile"


def repeat(folder, count, *command, **how):
    return run(PARSPAN, "record", "-o", folder, "--repeat", count, "--", *command, **how)


def later_runs(folder):
    return sorted(path.name for path in folder.glob("run-*"))


def script(program, then):
    """Uses OpenMP, then runs `then` with the number of the run in $n."""
    count = new_folder() / "count"
    use = f"{program} streams </dev/null 2>/dev/null"
    return ["sh", "-c", f"echo >>{count}; n=$(wc -l <{count}); {use}; {then}"]


def test_each_run_is_a_profile(program, folder):
    done = run(PARSPAN, "run", "-o", folder, program, "streams", env={"PARSPAN_REPEAT": 3})
    assert all(f"parspan: run {k} of 3\n" in done.stderr for k in (1, 2, 3))
    assert later_runs(folder) == ["run-2", "run-3"]
    assert all(report(folder / name)["complete"] for name in (".", "run-2", "run-3"))


@pytest.mark.parametrize("count", ["0", "1001", "two", ""])
def test_bad_count(program, folder, count):
    assert "from 1 to 1000" in repeat(folder, count, program, status=2).stderr


def test_runs_are_replaced_together(program, folder):
    for count in (4, 3, 2):
        repeat(folder, count, program, "streams")
    assert later_runs(folder) == ["run-2"]
    assert later_runs(folder.with_suffix(".old")) == ["run-2", "run-3"]
    assert sorted(os.listdir(folder.parent)) == ["profile", "profile.old"]


def test_foreign_runs_are_refused(program, folder):
    repeat(folder, 2, program, "streams")
    (folder / "run-3").symlink_to("run-2")
    assert "other than a profile" in repeat(folder, 1, program, "streams", status=1).stderr


def test_input_from_a_file_is_read_again(program, folder):
    path = folder.with_name("input")
    path.write_text("skip,text")
    with path.open("rb", buffering=0) as file:
        file.seek(5)
        assert repeat(folder, 3, program, "streams", stdin=file).stdout == "text" * 3
    assert repeat(folder, 3, program, "streams", stdin=None, input="text").stdout == "text"


@pytest.mark.parametrize("failure, status", [("exit 7", 7), ("kill -9 $$", 137)])
@pytest.mark.parametrize("at, kept", [(1, []), (3, ["run-2"])])
def test_failure_ends_the_repetition(program, folder, failure, status, at, kept):
    done = repeat(folder, 5, *script(program, f"[ $n != {at} ] || {failure}"), status=status)
    assert f"stopped at run {at} of 5" in done.stderr
    assert later_runs(folder) == kept and report(folder)["complete"]


def test_later_run_is_guarded_and_can_be_interrupted(program, folder):
    command = script(program, "trap 'exit 0' INT; [ $n != 3 ] || { echo ready; read line; }")
    with subprocess.Popen(
        [PARSPAN, "record", "-o", folder, "--repeat", "5", "--", *command],
        **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
    ) as launcher:
        assert launcher.stdout.readline() == b"ready\n"
        assert "still writing" in repeat(folder, 1, program, "streams", status=1).stderr
        launcher.send_signal(signal.SIGINT)
        launcher.wait(60)  # with its input still open, so that only the signal ends the script
        assert b"interrupted" in launcher.stderr.read()
    assert launcher.returncode == 130 and later_runs(folder) == ["run-2"]


def test_program_has_the_callers_signal_mask(program, folder):
    command = ["grep", "SigBlk", "/proc/self/status"]
    assert repeat(folder, 2, *command).stdout == run(*command).stdout
