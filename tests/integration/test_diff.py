"""The verb diff and `whatif --swap`, on the bundled examples of contention and on rebuilds."""

import csv
import functools
import io
import json
import os
import resource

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
    record,
    report,
    run,
    warns,
)
from onetbb import CPUS

EXAMPLES = PROGRAMS.parent.parent / "docs" / "example"
THRICE = ("--repeat", 3)
two_cpus = pytest.mark.skipif(CPUS < 2, reason="contention takes two CPUs")
examples = pytest.mark.parametrize("source", ["contention.c", "contention.cpp"])


def example(source):
    how = ("clang",) if source.endswith(".c") else ("clang++", "-std=c++17", "-ltbb")
    return build(EXAMPLES / source, *how)


def plain_cpu_s(source, *words, threads=2):
    binary, before = example(source), resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    cpus = sorted(os.sched_getaffinity(0))[:threads]
    run(binary, *words, env={"OMP_WAIT_POLICY": "passive"},
        preexec_fn=lambda: os.sched_setaffinity(0, cpus))
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before


def scale(source, *words):
    command = ["--threads", "1,2", *THRICE, "--", example(source), *words]
    return json.loads(run(PARSPAN, "diff", "--format", "json", *command, cwd=new_folder()).stdout)


@pytest.mark.timing
@two_cpus
@examples
@pytest.mark.parametrize("problem", ["sharing", "lock", "allocator"])
def test_the_planted_line_ranks_first(source, problem):
    result = scale(source, problem)
    if problem == "sharing" and not any(row["hot_line"] for row in result["findings"]):
        if plain_cpu_s(source, problem) < 2 * plain_cpu_s(source, problem, "fixed"):
            pytest.skip("the two CPUs share a cache, or do not run at once")
    assert result["findings"], "on a busy machine, the threads may not have run at once"
    first = result["findings"][0]
    assert (first["line"], first["significant"]) == (line_of(EXAMPLES / source, problem), True)
    if problem == "sharing":
        assert first["hot_line"]["line"] == line_of(EXAMPLES / source, "counter")
        assert first["cause"] == "sharing" and "--events" not in (result["command"] or "")
    else:
        assert first["cause"] == "lock-waiting"
    row = result["scaling"][1]
    assert sum(row["lost"].values()) == pytest.approx(2 - row["speedup"], abs=0.01)


@pytest.mark.timing
@two_cpus
@examples
@pytest.mark.parametrize("problem", ["sharing", "lock", "allocator"])
def test_its_fix_is_quiet(source, problem):
    """A second CPU that shares its core with another guest makes all work dearer, so the plain
    runs say how much of that to allow."""
    result = scale(source, problem, "fixed")
    one, two = (plain_cpu_s(source, problem, "fixed", threads=threads) for threads in (1, 2))
    allowed = 0.15 + max(two / one - 1, 0)
    for finding in result["findings"]:
        share = finding["added_ns"] / result["base"]["work_ns"]
        assert share < (0.1 if finding["cause"] == "lock-waiting" else allowed), finding


PROGRAM = """#include "burn.h"
#include <parspan.h>
#include <sys/mman.h>
PADDING
int main(void) {
  PARSPAN_BEGIN("load");
  burn(LOAD);
  PARSPAN_END("load");
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < 4; i++) {
#pragma omp task
    burn(20);
#pragma omp task
    {
      burn(10);
      char *pages = mmap(0, PAGES << 12, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      madvise(pages, PAGES << 12, MADV_NOHUGEPAGE);
      for (long page = 0; page < PAGES; page++)
        pages[page << 12] = 1;
    }
  }
}
"""


@functools.cache
def version(load=100, pages=1, padding=0, options=THRICE):
    source = new_folder() / "program.c"
    source.write_text(PROGRAM.replace("PADDING", "\n" * padding))
    return record(build(source, "clang", f"-DLOAD={load}", f"-DPAGES={pages}L"), options=options)


@pytest.mark.timing
def test_two_recordings_raise_no_finding():
    result = ask("diff", version(), version(padding=2))
    assert result["noise_known"] and not result["findings"]
    assert all(row["base"] and row["new"] for row in result["sites"])


def test_page_faults_are_named_across_a_rebuild():
    options = (*THRICE, "--events", "page-faults")
    result = ask("diff", version(options=options), version(100, 10000, 2, options))
    first = result["sites"][0]
    assert (first["base"]["line"], first["line"], first["cause"]) == (14, 16, "page-faults")
    assert first["new"]["tasks"] == 4
    assert 40000 <= named(first["events"], "page-faults")["new"] < 41000


@pytest.mark.parametrize("gate, status", [
    ("span=10%", 3), (" Span = 10 %", 3), ("span=200%", 0), ("tasks=0%", 0), ("lock_wait=1e9%", 0),
    ("span=10", 2), ("span=-1%", 2), ("speed=1%", 2), ("", 2),
])
def test_gate(gate, status):
    done = run(PARSPAN, "diff", version(), version(200), "--fail-over", gate, status=status)
    assert ("over the limit" in done.stderr) == (status == 3)


@pytest.mark.timing
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("threads", [1, 2])
def test_the_gate_sees_a_lost_pragma(compiler, threads):
    base, new = (record(build("one-loop.c", compiler, *flags), threads=threads)
                 for flags in ((), ("-DIS_SERIAL",)))
    run(PARSPAN, "diff", base, new, "--fail-over", "span=10%", status=3)


def test_the_gate_refuses_a_span_that_could_not_show_a_loss():
    base = record(build("one-loop.c", "gcc"), threads=1, options=("--no-sample",))
    done = run(PARSPAN, "diff", base, base, "--fail-over", "span=10%", status=1)
    assert "cannot judge the span" in done.stderr and "--threads 2" in done.stderr
    run(PARSPAN, "diff", base, base, "--fail-over", "work=10%")


def test_a_failed_run_cannot_pass():
    failed = record("sh", "-c", '"$0" stages; exit 1', build("whatif.c"), status=1)
    done = run(PARSPAN, "diff", version(), failed, "--fail-over", "work=900%", status=1)
    assert "run that failed" in done.stderr


@pytest.mark.timing
def test_regions_and_csv():
    load = named(ask("diff", version(), version(200))["regions"], "load")
    assert load["significant"] and abs(load["added_work_ns"] / MS - 100) < 15
    text = run(PARSPAN, "diff", "--format", "csv", version(), version(200)).stdout
    row = next(r for r in csv.DictReader(io.StringIO(text)) if r["record"] == "region")
    assert int(row["new"]) == load["new"]["work_ns"]


@pytest.mark.timing
def test_several_runs_have_a_spread():
    result = report(version())
    least, most = result["spread"]["work_ns"]
    assert result["runs"] == 3 and least < most and result["work_ns"] <= most


@pytest.mark.timing
def test_swap():
    result = ask("whatif", version(200), "--swap", f"load={version()}")
    assert_figures(result["after"], 220, 120)
    done = run(PARSPAN, "whatif", version(), "--swap", "load=missing", status=1)
    assert "missing" in done.stderr


@pytest.mark.timing
def test_unlike_profiles():
    wall = version(options=("--clock", "wall"))
    assert "same --clock" in run(PARSPAN, "diff", version(), wall, status=2).stderr
    assert warns(ask("diff", version(), record(build("whatif.c"), "stages")), "different programs")
    cut = version(options=("--duration", "0.15"))
    (part,) = cut.glob("*.part")
    part.write_bytes(part.read_bytes()[:-4096])
    assert warns(ask("diff", version(), cut), "incomplete")
    done = run(PARSPAN, "diff", version(), cut, "--fail-over", "work=5%", status=1)
    assert "incomplete" in done.stderr


@pytest.mark.parametrize("words", [
    ["one"], ["a", "b", "--repeat", "2"], ["--threads", "2", "--", "true"],
    ["--threads", "2,1", "--", "true"], ["--threads", "1,x", "--", "true"], ["--threads", "1,2"],
    ["--threads", "1,2", "--events", "no-such-event", "--", "true"],
])
def test_wrong_usage_runs_nothing(words):
    folder = new_folder()
    assert run(PARSPAN, "diff", *words, status=2, cwd=folder).stderr
    assert not list(folder.iterdir())
