"""The recorder's own cost is measured and taken out, and a tiny task takes few bytes."""

import os
import resource
import shutil
import statistics

import pytest

from harness import (
    PARSPAN, PREFIX, PROGRAMS, build, new_folder, profile, profile_without_launcher, record, report,
    run, warns,
)

BENCHMARKS = PROGRAMS.parent.parent / "benchmarks"
OPENMP = BENCHMARKS / "workloads.c"
TINY = {
    "clang": (OPENMP, "clang"),
    "gcc": (OPENMP, "gcc"),
    "oneTBB": (BENCHMARKS / "workloads-tbb.cpp", "g++", "-std=c++17", "-fno-openmp", "-ltbb"),
}
ESTIMATED = "taken out by an estimate"
LEFT_IN = "was not taken out"


@pytest.mark.slow
@pytest.mark.parametrize("kind", TINY)
def test_tiny_tasks(kind):
    scratch = new_folder()
    folder = record(build(*TINY[kind]), "tiny-tasks", threads=1, env={"TMPDIR": scratch})
    result = report(folder)
    assert result["complete"] and warns(result, ESTIMATED)
    # A slow machine's longer times take more bytes, so the benchmark has the exact figure.
    assert sum(path.stat().st_size for path in folder.iterdir()) <= 20 * result["tasks"]
    assert os.listdir(scratch) == []


def plain_cpu_ns(program):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run(program, "tiny-tasks", env={"OMP_NUM_THREADS": 1}, preexec_fn=keep_one_cpu)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1e9 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def keep_one_cpu():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def accounted(program):
    """The work and the runtime's overhead, over the CPU time without the recorder."""
    ratios = []
    for _ in range(5):
        result = profile(program, "tiny-tasks", threads=1, preexec_fn=keep_one_cpu)
        ratios.append((result["work_ns"] + result["overhead_ns"]) / plain_cpu_ns(program))
    return statistics.median(ratios)


@pytest.mark.timing
@pytest.mark.parametrize("kind", TINY)
def test_what_is_left_is_the_plain_runs_time(kind):
    """With the recorder's cost left in, it would be about 1.7 times that, or more."""
    assert 0.7 < accounted(build(*TINY[kind])) < 1.35


@pytest.mark.timing
@pytest.mark.parametrize("compiler, most", [("clang", 1.35), ("gcc", 1.8)])
def test_undeferred_tasks(compiler, most):
    """With the cost of deferred ones, it would be about 1.7 for clang and 3 for gcc."""
    assert 0.6 < accounted(build("undeferred.c", compiler)) < most


@pytest.mark.timing
def test_folded_part():
    result = profile(build(OPENMP), "tiny-tasks", threads=1, options=["--max-size", "1M"])
    assert result["complete"] and warns(result, "folded") and warns(result, ESTIMATED)
    assert result["work_ns"] < 0.9 * result["elapsed_ns"]


def test_tiny_locks():
    assert warns(profile(build(OPENMP), "locks", threads=2), ESTIMATED)


def test_without_the_launcher_it_stays_in():
    assert warns(profile_without_launcher(build(OPENMP), "tiny-tasks", threads=1), LEFT_IN)


def test_without_the_probe_it_stays_in():
    copy = shutil.copytree(PREFIX, new_folder() / "copy")
    next(copy.rglob("parspan-probe")).unlink()
    folder = new_folder() / "profile"
    run(copy / PARSPAN.relative_to(PREFIX), "record", "-o", folder, "--threads", 1, "--",
        build(OPENMP), "tiny-tasks")
    result = report(folder)
    assert result["complete"] and warns(result, LEFT_IN)


def test_probe_starts_with_a_runtime_whose_path_has_a_space():
    copy = shutil.copytree(PREFIX, new_folder() / "copy")
    folder = new_folder() / "with space"
    folder.mkdir()
    shutil.copy(run("gcc", "-print-file-name=libgomp.so.1").stdout.strip(), folder)
    maps = folder.parent / "maps"
    next(copy.rglob("parspan-probe")).write_text(f"#!/bin/sh\n/bin/cat /proc/self/maps >{maps}\n")
    run(copy / PARSPAN.relative_to(PREFIX), "record", "-o", folder.parent / "profile",
        "--threads", 1, "--", build(OPENMP, "gcc", f"-Wl,-rpath,{folder}"), "tiny-tasks")
    assert f"{folder}/libgomp.so.1" in maps.read_text()


def test_benchmark_runs_its_peers():
    done = run(BENCHMARKS / "overhead.py", "--parspan", PARSPAN, "--rounds", 1, "--threads", 1,
               "--workloads", "tiny-tasks", "--no-analysis", "--peer", "same=env {}",
               "--peer", "broken=false")
    heading, row = (line.split() for line in done.stdout.splitlines())
    assert heading[-4::2] == ["same", "broken"]
    assert row[0] == "tiny-tasks" and row[-4].endswith("x") and row[-2] == "failed"
