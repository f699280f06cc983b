"""What the ranks of a job record of their messages and collectives."""

import collections
import functools
import os
import re

import pytest
import random_mpi
from harness import MS, PROGRAMS, build, line_of, new_folder, report, rows_at, run, warns, whole
from mpi_ports import ARRIVE, DEPART, RECEIVED, SEND, Ports, gives_messages
from test_mpi import OPTIONS, RECORD, by_rank, need

SOURCE = "mpi-messages.c"
SEEDS = range(int(os.environ.get("PARSPAN_TEST_SEEDS", "18")))
TIMED_SEEDS, UNIT_MS = SEEDS[:len(SEEDS) // 3], 10
# The job's messages, and the arrivals that each departure from a collective follows.
MATCHED = {
    "blocking": (15, {3: 3}),
    "completions": (360, {}),
    "tests": (6, {}),
    "probes": (9, {}),
    "repeated_probes": (9, {}),
    "persistent": (9, {}),
    "cancelled_receive": (3, {3: 3}),
    "collectives": (0, {1: 6, 3: 24}),
    "started_collectives": (0, {1: 4, 3: 7}),
    "scans": (5, {}),
    "neighbours": (11, {3: 12}),
    "communicators": (11, {2: 4, 3: 18}),
    "groups": (6, {2: 10, 3: 3}),
    "intercommunicators": (5, {1: 4, 2: 1, 3: 15}),
    "fences": (0, {3: 12}),
    "threads": (1800, {}),
}
MARKED = ["synchronous", "passive_target", "active_target", "unseen_communicator", "freed_receive",
          "shared_file", "errors"]


@pytest.fixture(params=OPTIONS)
def mpi(request):
    return need(request.param)


def record_job(mpi, *command, ranks=3):
    folder = new_folder() / "profile"
    run(f"mpirun.{mpi}", *OPTIONS[mpi], "-n", ranks, *RECORD, folder, "--", *command,
        cwd=folder.parent)
    return folder


def program(mpi):
    return build(SOURCE, f"mpicc.{mpi}", "-fno-optimize-sibling-calls")


def assert_matched(folder, messages, departures):
    ports = Ports(folder)
    assert ports.count(SEND) == ports.count(RECEIVED) and not ports.marked_ranks()
    arrivals = ports.count(ARRIVE)
    assert all(arrivals[key] == needed for key, needed in ports.having(DEPART))
    assert len(ports.having(SEND)) == messages
    assert collections.Counter(needed for _, needed in ports.having(DEPART)) == departures
    job = report(folder)["job"]
    assert (job["messages"], job["unmatched"], job["gap"]) == (messages, 0, None)


@pytest.mark.parametrize("case", MATCHED)
def test_calls_are_matched(mpi, case):
    assert_matched(record_job(mpi, program(mpi), case), *MATCHED[case])


def test_calls_of_mpi_4():
    mpi = need("mpich")
    assert_matched(record_job(mpi, program(mpi), "mpi_4"), 6, {1: 4, 3: 6})


@pytest.mark.parametrize("binding", ["mpif.h", "mpi", "mpi_f08"])
def test_fortran(mpi, binding):
    flags = ["-fallow-argument-mismatch"] if binding == "mpif.h" else [f"-DBINDING={binding}"]
    binary = build("mpi-messages.F90", f"mpif90.{mpi}", *flags, f"-DF08={int('08' in binding)}")
    assert_matched(record_job(mpi, binary), 69, {1: 2, 3: 16})


@pytest.mark.parametrize("case", MARKED)
def test_calls_are_marked(mpi, case):
    folder = record_job(mpi, program(mpi), case)
    assert Ports(folder).marked_ranks() == {0, 1, 2}
    result = report(folder)
    assert result["job"]["basis"] == "lower-bound"
    assert warns(result, f"{SOURCE}:{line_of(SOURCE, case)}"), result["warnings"]


def test_an_unknown_mpi_only_waits():
    need("mpich")
    library = build("mpi-unknown.c", "clang", "-shared", "-fPIC", "-DLIBRARY")
    binary = build("mpi-unknown.c", "clang", "-fno-optimize-sibling-calls", library)
    folder = new_folder() / "profile"
    done = run(*RECORD, folder, "--", binary, env={"PARSPAN_MPI": 1})
    assert done.stdout == "42\n" and not any(map(gives_messages, folder.glob("*.part")))
    assert rows_at(report(folder)["mpi_calls"], "mpi-unknown.c", "receive")[0]["count"] == 1


@pytest.mark.timing
def test_polling_many_requests_is_not_work(mpi):
    ranks = by_rank(report(record_job(mpi, program(mpi), "long_polls")))
    assert all(ranks[rank]["work_ns"] < ranks[0]["work_ns"] - 130 * MS for rank in (1, 2)), ranks


@functools.cache
def random_programs(mpi, unit_ms, seeds):
    path = new_folder() / "random.c"
    path.write_text(random_mpi.source(seeds))
    return build(path, f"mpicc.{mpi}", "-O0", f"-DUNIT_MS={unit_ms}")


def test_random_programs_have_exactly_their_edges(mpi):
    binary = random_programs(mpi, 0, SEEDS)
    recorded = Ports(record_job(mpi, binary, "all", ranks=random_mpi.RANKS)).history()
    done = [0] * random_mpi.RANKS
    for seed in SEEDS:
        history = random_mpi.Program(seed).history
        for rank, clocks in enumerate(history):
            wanted = [tuple(map(sum, zip(done, clock))) for clock in clocks]
            assert recorded[rank][done[rank]:][:len(clocks)] == wanted, (seed, rank)
        done = [count + len(clocks) for count, clocks in zip(done, history)]


@pytest.mark.timing
@pytest.mark.parametrize("seed", TIMED_SEEDS)
def test_a_random_programs_span(seed):
    mpi, wanted = need(list(OPTIONS)[seed % 2]), random_mpi.Program(seed)
    binary = random_programs(mpi, UNIT_MS, TIMED_SEEDS)
    result = whole(report(record_job(mpi, binary, f"seed{seed}", ranks=random_mpi.RANKS)))
    job, ranks = result["job"], by_rank(result)
    assert (job["messages"], job["unmatched"]) == (wanted.messages, 0)
    assert job["basis"] != "lower-bound"
    start_ns = min(ranks[rank]["span_ns"] - units * UNIT_MS * MS
                   for rank, units in enumerate(wanted.own_units))
    # A wrong edge moves the span by a whole unit.
    assert (job["span_ns"] - start_ns) / MS / UNIT_MS == pytest.approx(wanted.span, abs=0.5)


def test_each_wrapper_finds_its_arguments(mpi):
    header = run(f"mpicc.{mpi}", "-E", PROGRAMS / SOURCE).stdout
    table = (PROGRAMS.parent.parent / "libprof/wrap/mpi/orders.def").read_text()
    calls = re.findall(r"^(?:CALL|LARGE|TEXTS)\((\w+), (\w+), (\d+), .* (\d+)\)$", table, re.M)
    for name, fortran, comm in re.findall(r"^COLLECTIVE\(\w+, (\w+), (\w+), (\d+),", table, re.M):
        calls += [(form, form.lower(), int(comm) + more, comm)
                  for more, form in enumerate([name, f"I{fortran}", f"{name}_init"], 1)]
    found = {name: re.search(rf"\bint MPI_{name}\s*\(([^)]*)\)", header) for name, *_ in calls}
    assert sum(map(bool, found.values())) > (100 if mpi == "openmpi" else len(calls) - 1)
    for name, fortran, count, comm in calls:
        if found[name]:
            parameters = found[name][1].split(",")
            assert (fortran, int(count)) == (name.lower(), len(parameters))
            assert not int(comm) or re.match(r"\s*MPI_(Comm|Win) \w", parameters[int(comm)]), name
