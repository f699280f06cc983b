"""Random programs against an oracle. PARSPAN_TEST_SEEDS sets how many."""

import functools
import os

import pytest

import harness
import onetbb
import random_flow
import random_openmp
import random_results
import random_tbb
from openmp import COMPILERS, NEW_GCC, Setup, parallel_figures, setups
from random_programs import Burn, Group, Region, Share, Task, Wait, generate
from span_oracle import evaluate, evaluate_flow

UNIT_MS = 10
SEEDS = range(int(os.environ.get("PARSPAN_TEST_SEEDS", "18")))
THREADS = (1, 2, 8)


@functools.cache
def source_file():
    path = harness.new_folder() / "random.c"
    path.write_text(random_openmp.source({f"seed{s}": generate(s) for s in SEEDS}, UNIT_MS))
    return path


@functools.cache
def tbb_source_file():
    path = harness.new_folder() / "random.cpp"
    programs = {f"seed{s}": generate(s, random_tbb.FEATURES) for s in SEEDS}
    path.write_text(random_tbb.source(programs, UNIT_MS))
    return path


@functools.cache
def flow_source_file():
    path = harness.new_folder() / "flow.cpp"
    graphs = {f"seed{s}": random_flow.generate(s) for s in SEEDS}
    path.write_text(random_flow.source(graphs, UNIT_MS))
    return path


def check(result, program, added_tasks=0):
    work, span, tasks = evaluate(program)
    assert (result["tasks"], result["basis"]) == (tasks + added_tasks, "exact")
    serial = sum(part.units for part in program if isinstance(part, Burn))
    work_ns, span_ns = parallel_figures(result, serial * UNIT_MS)
    assert harness.is_near(work_ns, work * UNIT_MS)
    # A wrong edge moves the span by a whole unit.
    assert span_ns / harness.MS / UNIT_MS == pytest.approx(span, abs=0.7)


@pytest.mark.timing
@pytest.mark.parametrize("compiler", [*COMPILERS, NEW_GCC], ids=[*COMPILERS, "new-gcc"])
@pytest.mark.parametrize("seed", SEEDS)
def test_random_program(seed, compiler):
    setup = Setup(compiler, THREADS[seed % len(THREADS)])
    check(setup.profile(source_file(), f"seed{seed}"), generate(seed))


@functools.cache
def printing_program(compiler):
    """All the programs in one, and their number of tasks."""
    printer = random_results.Fortran() if compiler == "gfortran" else random_results.C()
    suffix = {"gfortran": "f90", "g++": "cpp"}.get(compiler, "c")
    path = harness.new_folder() / f"random.{suffix}"
    path.write_text(printer.source([generate(seed) for seed in range(2 * len(SEEDS))]))
    flags = ["-O1", *["-ffree-line-length-none"] * (compiler == "gfortran")]
    return harness.build(path, compiler, *flags), printer.tasks


@pytest.mark.slow
@setups(["clang", "gcc", "g++", "gfortran"])
def test_recording_leaves_the_output_as_it_is(setup):
    program, tasks = printing_program(setup.compiler)
    assert harness.profile_unchanged(program, threads=setup.threads)["tasks"] == tasks


@pytest.mark.timing
@onetbb.both_versions
@pytest.mark.parametrize("seed", SEEDS)
def test_random_task_groups(seed, setup):
    program = generate(seed, random_tbb.FEATURES)
    setup = setup._replace(threads=THREADS[seed % len(THREADS)])
    result = setup.profile(tbb_source_file(), f"seed{seed}", flags=("-O0", "-g0"))
    check(result, program, random_tbb.added_tasks(program))


@pytest.mark.timing
@onetbb.both_versions
@pytest.mark.parametrize("seed", SEEDS)
def test_random_flow_graphs(seed, setup):
    setup = setup._replace(threads=THREADS[seed % len(THREADS)])
    result = setup.profile(flow_source_file(), f"seed{seed}", flags=("-O0", "-g0"))
    work, span, limited = evaluate_flow(random_flow.generate(seed))
    work_ns, span_ns = parallel_figures(result, 0)
    assert result["basis"] == "exact" and harness.is_near(work_ns, work * UNIT_MS)
    assert span_ns / harness.MS / UNIT_MS == pytest.approx(span, abs=0.7)
    assert result["most_held_lock_ns"] / harness.MS / UNIT_MS == pytest.approx(limited, abs=0.4)


@pytest.mark.parametrize(
    "body, expected",
    [
        ([Task([Task([Burn(5)]), Burn(1)]), Wait(), Burn(2)], (8, 5, 2)),
        ([Group([Task([Task([Burn(5)])])]), Burn(2)], (7, 7, 2)),
        ([Task([Burn(1)], writes=(0,)), *[Task([Burn(2)], reads=(0,))] * 2], (5, 3, 3)),
        ([Task([Burn(3)], reads=(0,)), Task([Burn(1)], False, writes=(0,)), Burn(1)], (5, 5, 2)),
    ],
)
def test_oracle_on_known_programs(body, expected):
    assert evaluate([Region([Share([body])])]) == expected
