"""Random MPI programs, and what each rank's work must follow by the standard's rules.

All ranks take a program's steps in one order, so it cannot deadlock. A clock has the number of each
rank's pieces of work that have gone before, and then the longest chain of them in units.
"""

import random

RANKS, STEPS = 4, 24
# The groups of each of mpi-random.h's communicators.
GROUPS = [[[0, 1, 2, 3]], [[0, 1, 2, 3]], [[3, 1, 0], [2]], [[0, 2], [1, 3]]]
START = (0,) * (RANKS + 1)
# The arguments before the communicator, and whom member `i` of `n` waits for.
COLLECTIVES = {
    "Barrier": ("", lambda i, n, root: range(n)),
    "Allreduce": ("in, {out}, DATA, MPI_SUM,", lambda i, n, root: range(n)),
    "Alltoall": ("in, DATA, {out}, DATA,", lambda i, n, root: range(n)),
    "Bcast": ("{out}, DATA, {root},", lambda i, n, root: [root]),
    "Scatter": ("in, DATA, {out}, DATA, {root},", lambda i, n, root: [root]),
    "Reduce": ("in, {out}, DATA, MPI_SUM, {root},", lambda i, n, root: range(n * (i == root))),
    "Gather": ("in, DATA, {out}, DATA, {root},", lambda i, n, root: range(n * (i == root))),
    "Scan": ("in, {out}, DATA, MPI_SUM,", lambda i, n, root: range(i)),
}


def latest(*clocks):
    return tuple(map(max, zip(*clocks)))


def advance(clock, rank, units=0):
    return tuple(n + (i == rank) for i, n in enumerate(clock[:-1])) + (clock[-1] + units,)


class Program:
    """`history[rank]` has the clock at the start of each piece of the rank's work."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.pending, self.slots, self.messages = [], [], 0, 0
        self.clocks, self.history = [START] * RANKS, [[] for _ in range(RANKS)]
        self.own_units = [0] * RANKS
        steps = [self.work] * 4 + [self.message] * 4 + [self.collective, self.shift, self.complete]
        for _ in range(STEPS):
            self.random.choice(steps)()
        while self.pending:
            self.complete()
        for rank in range(RANKS):
            self.work(rank)
        self.span = latest(*self.clocks)[-1]

    def write(self, ranks, code):
        self.lines.append(f"  if ({sum(1 << rank for rank in ranks)} >> rank & 1) {{ {code} }}")

    def follow(self, rank, clock):
        self.clocks[rank] = latest(self.clocks[rank], clock)

    def new_slot(self):
        self.slots += 1
        return f"out[{self.slots}]", f"&requests[{self.slots}]"

    def choose_group(self):
        comm = self.random.randrange(len(GROUPS))
        return f"comms[{comm}]", self.random.choice([g for g in GROUPS[comm] if len(g) > 1])

    def work(self, rank=None):
        rank = self.random.randrange(RANKS) if rank is None else rank
        units = self.random.randint(1, 3)
        self.write([rank], f"work({units}, {self.random.choice([1, 1, 1, 2])});")
        self.history[rank].append(self.clocks[rank][:-1])
        self.clocks[rank] = advance(self.clocks[rank], rank, units)
        self.own_units[rank] += units

    def complete(self):
        if self.pending:
            rank, request, clock, after = self.pending.pop(self.random.randrange(len(self.pending)))
            wait = self.random.choice(["MPI_Wait({}, MPI_STATUS_IGNORE);", "poll_until_done({});"])
            self.write([rank], wait.format(request) + after)
            self.follow(rank, clock)

    def start_request(self, rank, name, arguments, request, clock):
        if self.random.random() < 0.3:
            self.write([rank], f"MPI_{name}_init({arguments}, {request}); MPI_Start({request});")
            self.pending.append((rank, request, clock, f" MPI_Request_free({request});"))
        else:
            self.write([rank], f"MPI_I{name.lower()}({arguments}, {request});")
            self.pending.append((rank, request, clock, ""))

    def message(self):
        """A tag names its sender, so a receive with one wildcard has no choice."""
        comm, group = self.choose_group()
        source, target = self.random.sample(range(len(group)), 2)
        tag = 2 * source + self.random.randrange(2)
        arguments = f"in, DATA, {target}, {tag}, {comm}"
        if self.random.random() < 0.5:
            self.write([group[source]], f"MPI_Send({arguments});")
        else:
            self.start_request(group[source], "Send", arguments, self.new_slot()[1], START)
        forms = [(source, tag), ("MPI_ANY_SOURCE", tag), (source, "MPI_ANY_TAG")]
        wanted = self.random.choice(forms)
        self.receive(group[target], "{}, {}, {}".format(*wanted, comm), self.clocks[group[source]])
        self.messages += 1

    def receive(self, rank, envelope, clock):
        out, request = self.new_slot()
        form = self.random.choice(["Recv", "Irecv", "Irecv", "Probe", "Mprobe"])
        if form == "Irecv":
            return self.start_request(rank, "Recv", f"{out}, DATA, {envelope}", request, clock)
        self.follow(rank, clock)
        if form != "Recv":
            message = "&message, " * (form == "Mprobe")
            self.write([rank], f"MPI_{form}({envelope}, {message}MPI_STATUS_IGNORE);")
            self.work(rank)
        name, wanted = ("Mrecv", "&message") if form == "Mprobe" else ("Recv", envelope)
        self.write([rank], f"MPI_{name}({out}, DATA, {wanted}, MPI_STATUS_IGNORE);")

    def shift(self):
        comm, group = self.choose_group()
        out, before = self.new_slot()[0], list(self.clocks)
        for i, rank in enumerate(group):
            source, target = (i - 1) % len(group), (i + 1) % len(group)
            self.write([rank], f"MPI_Sendrecv(in, DATA, {target}, {2 * i}, {out}, DATA, {source}, "
                       f"MPI_ANY_TAG, {comm}, MPI_STATUS_IGNORE);")
            self.follow(rank, before[group[source]])
        self.messages += len(group)

    def collective(self):
        comm, group = self.choose_group()
        name, (arguments, awaited) = self.random.choice(list(COLLECTIVES.items()))
        root, (out, request) = self.random.randrange(len(group)), self.new_slot()
        arguments = f"{arguments.format(out=out, root=root)} {comm}"
        clocks = [latest(START, *(self.clocks[group[j]] for j in awaited(i, len(group), root)))
                  for i in range(len(group))]
        is_blocking = self.random.random() >= 0.5
        if name == "Scan":  # it counts as messages: to the next rank, or else to all above
            self.messages += len(group) - 1 if is_blocking else sum(range(len(group)))
        if not is_blocking:
            self.write(group, f"MPI_I{name.lower()}({arguments}, {request});")
            self.pending += [(rank, request, clock, "") for rank, clock in zip(group, clocks)]
        else:
            self.write(group, f"MPI_{name}({arguments});")
            for rank, clock in zip(group, clocks):
                self.follow(rank, clock)


def source(seeds):
    """The case `seedN` runs one program, and `all` runs each in turn with a barrier after it."""
    text = '#include "mpi-random.h"\n'
    for seed in seeds:
        text += f"static void steps{seed}(void) {{\n" + "\n".join(Program(seed).lines) + "\n}\n"
        text += f"static void seed{seed}(void) {{ start(); steps{seed}(); MPI_Finalize(); }}\n"
    calls = "".join(f"steps{seed}(); MPI_Barrier(comms[0]);\n" for seed in seeds)
    text += f"static void all(void) {{ start();\n{calls}MPI_Finalize(); }}\n"
    return text + "MAIN(CASE(all)" + "".join(f", CASE(seed{seed})" for seed in seeds) + ")\n"
