"""Sampling follows the program without changing it, and --duration lets it run on."""

import contextlib
import functools
import json
import os
import resource
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from harness import PARSPAN, PREFIX, build, new_folder, record, report, run, warns
from stored import Samples, has_expired

NOBODY = 65534


@functools.cache
def has_perf():
    checks = json.loads(run(PARSPAN, "doctor", "--format", "json").stdout)["checks"]
    return any(c["name"] == "sampling" and c["detail"].startswith("by perf_event") for c in checks)


@pytest.fixture(params=["perf", "timer"])
def sampler(request):
    if request.param == "perf" and not has_perf():
        pytest.skip("perf_event is forbidden here")
    return ["--sampler", request.param]


@pytest.fixture
def program():
    return build("sampled.c")


@pytest.fixture
def folder():
    return new_folder() / "profile"


def is_about(got_ms, want_ms):
    return want_ms * 0.6 <= got_ms <= want_ms * 1.5


@contextlib.contextmanager
def serving(folder, *arguments):
    argv = [PARSPAN, "record", "-o", folder, "--threads", "2", *arguments]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(argv, text=True, start_new_session=True, **pipes) as server:
        yield server


def ask(server):
    print(file=server.stdin, flush=True)
    assert server.stdout.readline() == "served\n"


@pytest.mark.timing
@pytest.mark.parametrize("how", [["clang"], ["gcc"], ["gcc", "-no-pie"], ["clang", "-O0"]])
def test_samples_have_their_callers(sampler, how):
    samples = Samples(record(build("sampled.c", *how), "phases", options=sampler))
    assert samples.by_timer == ("timer" in sampler)
    assert is_about(samples.under("at_start", "calls_start", "phases", "main"), 100), samples.ms
    assert is_about(samples.within("in_task"), 200), samples.ms
    above_tasks = {f for c in samples.ms if "in_task" in c for f in c[c.index("in_task") + 1:]}
    assert above_tasks <= {"tasks"}  # gcc ends the body in a tail call


@pytest.mark.timing
def test_stripped_code_is_named_by_its_function_start(sampler):
    samples = Samples(record(build("sampled.c", "clang", "-s"), "phases", options=sampler))
    assert is_about(sum(ms for c, ms in samples.ms.items() if c[-1].startswith("sampled+0x")), 300)


@pytest.mark.timing
@pytest.mark.parametrize("case", [
    "sleeps", "forks", "execs_often", "handles_all", "resets_all", "awaits_all", "raises_each",
    "small_stack", "short_threads",
])
def test_program_is_unchanged(program, folder, sampler, case):
    plain = run(program, case, env={"OMP_NUM_THREADS": 2})
    done = run(PARSPAN, "record", "-o", folder, "--threads", 2, *sampler, program, case)
    assert (done.stdout, done.stderr) == (plain.stdout, plain.stderr)
    samples = Samples(folder)
    assert not samples.gave_way
    assert case == "sleeps" or samples.within("in_task") > 100


def test_descriptors_and_signals_are_inherited_under_the_timer(folder):
    command, how = [build("behaviour.c"), "print_inherited"], {"env": {"OMP_THREAD_LIMIT": 1}}
    done = run(PARSPAN, "record", "-o", folder, "--sampler", "timer", *command, **how)
    assert done.stdout == run(*command, **how).stdout


@pytest.mark.timing
def test_forked_child_is_sampled(program, sampler):
    samples = Samples(record(program, "forks", options=sampler))
    assert is_about(samples.within("in_child"), 100) and is_about(samples.within("in_task"), 400)


@pytest.mark.timing
def test_both_sides_of_exec_are_sampled(program, sampler):
    other = build("sampled.c", "clang", "-no-pie")
    samples = Samples(record(program, "execs", other, "phases", options=sampler))
    assert is_about(samples.within("in_child"), 100) and is_about(samples.within("at_start"), 100)


@pytest.mark.timing
def test_foreign_stack_is_sampled(program, sampler):
    samples = Samples(record(program, "small_stack", options=sampler))
    assert is_about(samples.within("in_coroutine"), 100)


@pytest.mark.timing
def test_library_may_take_the_place_of_another(program, sampler):
    first, second = (
        build("sampled.c", "clang", "-shared", "-fPIC", f"-Din_child={n}") for n in ("one", "two")
    )
    samples = Samples(record(program, "plugins", first, "one", second, "two", options=sampler))
    assert is_about(samples.within("one"), 100) and is_about(samples.within("two"), 100)


@pytest.mark.timing
def test_timer_stands_in_where_perf_is_forbidden(program, folder):
    confined = [program, "forbids_perf", PARSPAN]
    if run(*confined, "--version", status=None).returncode == 77:
        pytest.skip("there is no seccomp here")
    assert "timer" in run(*confined, "doctor").stdout
    refused = run(*confined, "record", "-o", folder, "--sampler", "perf", program, status=1)
    assert "--sampler timer" in refused.stderr and not folder.exists()
    assert run(*confined, "record", "-o", folder, program, "phases").stderr == ""
    assert Samples(folder).by_timer and is_about(Samples(folder).within("at_start"), 100)


@pytest.mark.timing
@pytest.mark.skipif(os.getuid() != 0, reason="the other tests are unprivileged already")
@pytest.mark.parametrize("choice", ["auto", "timer"])
def test_sampling_needs_no_privileges(program, choice):
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        shutil.copytree(PREFIX, home / "prefix")
        copy = shutil.copy(program, home)
        os.chown(home, NOBODY, NOBODY)
        done = run(
            home / "prefix/bin/parspan", "record", "--sampler", choice, copy, "phases",
            cwd=home, user=NOBODY, group=NOBODY, extra_groups=[],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0)),
        )
        assert done.stderr == ""
        assert is_about(Samples(home / "parspan.data").within("at_start"), 100)


@pytest.mark.parametrize("how", [{"options": ["--no-sample"]}, {"env": {"PARSPAN_NO_SAMPLE": 1}}])
def test_sampling_can_be_turned_off(program, how):
    folder = record(program, "phases", **how)
    assert not list(folder.glob("*.samples")) and report(folder)["complete"]


@pytest.mark.timing
def test_variable_chooses_the_sampler(program):
    assert Samples(record(program, "phases", env={"PARSPAN_SAMPLER": "timer"})).by_timer


@pytest.mark.parametrize("options", [
    ["--sampler", "guess"], ["--sampler", ""], ["--sampler", "perf", "--no-sample"],
    *(["--duration", d] for d in ["0", "-1", "", ".", "1s", "nan", "1e3", "1,5", "9" * 30]),
])
def test_bad_values_are_refused(program, folder, options):
    done = run(PARSPAN, "record", "-o", folder, *options, "--", program, "phases", status=2)
    assert options[0] in done.stderr and len(done.stderr.splitlines()) == 1
    assert not folder.exists()


@pytest.mark.timing
@pytest.mark.parametrize("damage", ["removed", "cut off", "a pipe"])
def test_figures_outlive_the_samples(program, damage):
    folder = record(program, "phases")
    work_ns = report(folder)["work_ns"]
    (path,) = folder.glob("*.samples")
    data = path.read_bytes()
    path.unlink()
    if damage == "cut off":
        path.write_bytes(data[:5000])
    elif damage == "a pipe":
        os.mkfifo(path)
    assert report(folder)["work_ns"] == work_ns


def test_program_outlives_the_launcher(program, folder, sampler):
    with serving(folder, *sampler, program, "serves") as server:
        ask(server)
        server.kill()
        server.wait()
        ask(server)
    assert report(folder)["tasks"] == 8


@pytest.mark.timing
def test_growing_profile_is_not_damaged(program, folder, sampler):
    with serving(folder, *sampler, "--duration", "2", program, "serves_busily") as server:
        while not list(folder.glob("*.part")):
            time.sleep(0.01)
        reads = [run(PARSPAN, "report", folder, status=None) for _ in range(4)]
        assert "recording ended" in server.stderr.readline()
        assert Samples(folder).ms
    assert not any("damaged" in read.stdout + read.stderr for read in reads)


@pytest.mark.timing
@pytest.mark.parametrize("options", [[], ["--sampler", "timer"], ["--no-sample"]])
def test_program_runs_on_after_the_duration(program, folder, options):
    with serving(folder, "--duration", "2", *options, program, "serves") as server:
        ask(server)
        assert f"`parspan report {folder}`" in server.stderr.readline()
        assert report(folder)["tasks"] == 4
        ask(server)
        ask(server)
        assert server.communicate() == ("", "") and server.returncode == 5
    result = report(folder)
    assert result["tasks"] == 4 and has_expired(folder) and not warns(result, "damaged")
    assert "--no-sample" in options or is_about(Samples(folder).within("in_task"), 200)


def test_signals_are_passed_on_after_the_duration(program, folder):
    with serving(folder, "--duration", "2", program, "serves") as server:
        ask(server)
        server.stderr.readline()
        server.terminate()
        assert server.wait(60) == 128 + signal.SIGTERM
    assert has_expired(folder)


def test_message_to_a_closed_pipe_does_not_kill_the_program(program, folder):
    with serving(folder, "--duration", "2", program, "serves") as server:
        server.stderr.close()
        ask(server)
        time.sleep(2.2)
        ask(server)
    assert server.returncode == 5


def test_duration_that_is_not_reached_changes_nothing(program, folder):
    assert run(PARSPAN, "record", "-o", folder, "--duration", 600, program, "phases").stderr == ""
    assert report(folder)["complete"] and not has_expired(folder)


def test_runtime_that_starts_after_the_duration_is_named(program, folder):
    with serving(folder, "--duration", "0.05", program, "serves") as server:
        assert "before" in server.stderr.readline()
        ask(server)
        assert "when --duration ran out" in server.communicate()[1] and server.returncode == 5
    assert not folder.exists()


@pytest.mark.parametrize("duration, words", [("0.01", "ran out before"), ("soon", "not a time")])
def test_variable_without_the_launcher_may_record_nothing(program, folder, duration, words):
    tool = next(PREFIX.rglob("libparspan-ompt.so"))
    settings = {"OMP_TOOL_LIBRARIES": tool, "PARSPAN_OUTPUT": folder, "PARSPAN_DURATION": duration}
    assert words in run(program, "phases", env=settings).stderr and not folder.exists()


def test_variable_works_without_the_launcher(program, folder):
    tool = next(PREFIX.rglob("libparspan-ompt.so"))
    settings = {"OMP_TOOL_LIBRARIES": tool, "PARSPAN_OUTPUT": folder, "PARSPAN_DURATION": 1}
    run(program, "serves", env=settings | {"OMP_NUM_THREADS": 1}, stdin=None, input="\n" * 6,
        status=5)
    assert has_expired(folder) and report(folder)["tasks"] < 24
