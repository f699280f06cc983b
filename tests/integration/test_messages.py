"""What the ranks of a job record of their messages and collectives."""

import collections
import re

import pytest
from harness import PROGRAMS, build, new_folder, run
from stored import NOTICE, numbers, records
from test_mpi import OPTIONS, RECORD, need

SOURCE = "mpi-messages.c"
SEND, ARRIVE, UNMATCHED, RECEIVED, DEPART = 0x5A, 0x5B, 0x5D, 0x90, 0x91
MESSAGES, MAX_RANKS = 16, 1 << 24
# The job's messages, and the arrivals that each departure from a collective follows.
MATCHED = {
    "blocking": (15, {3: 3}),
    "completions": (360, {}),
    "tests": (6, {}),
    "probes": (9, {}),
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
MARKED = ["synchronous", "passive_target", "unseen_communicator", "freed_receive", "shared_file",
          "errors"]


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


class Ports:
    """A channel is (sender, receiver, label)."""

    def __init__(self, folder):
        self.sent, self.received, self.arrivals = (collections.Counter() for _ in range(3))
        self.departures, self.marked = [], set()
        for part in folder.glob("*.rank-*.part"):
            assert any(tag == NOTICE and fields[0] == MESSAGES for tag, fields in records(part))
            rank = int(re.search(r"rank-(\d+)", part.name)[1])
            for tag, fields in records(part, of_threads=True):
                if tag in (SEND, ARRIVE, UNMATCHED, RECEIVED, DEPART):
                    self.add(rank, tag, *numbers(fields))

    def add(self, rank, tag, key, number=None):
        label, peer = divmod(key, MAX_RANKS)
        if tag == SEND:
            self.sent[rank, peer, label] += 1
        elif tag == RECEIVED:
            self.received[peer, rank, label] += 1
        elif tag == ARRIVE:
            self.arrivals[key] += 1
        elif tag == DEPART:
            self.departures.append((key, number))
        else:
            self.marked.add(rank)


def assert_matched(folder, messages, departures):
    ports = Ports(folder)
    assert ports.sent == ports.received and not ports.marked
    assert all(ports.arrivals[key] == needed for key, needed in ports.departures)
    assert sum(ports.sent.values()) == messages
    assert collections.Counter(needed for _, needed in ports.departures) == departures


@pytest.mark.parametrize("case", MATCHED)
def test_calls_are_matched(mpi, case):
    assert_matched(record_job(mpi, program(mpi), case), *MATCHED[case])


def test_calls_of_mpi_4():
    mpi = need("mpich")
    assert_matched(record_job(mpi, program(mpi), "mpi_4"), 6, {1: 4, 3: 6})


@pytest.mark.parametrize("case", MARKED)
def test_calls_are_marked(mpi, case):
    assert Ports(record_job(mpi, program(mpi), case)).marked == {0, 1, 2}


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
