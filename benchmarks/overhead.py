#!/usr/bin/env python3
"""Prints what recording and analysis cost, as ratios of runs taken side by side.

Each figure is the median over rounds, and each round runs a program plain, recorded, and under
every peer. In a command line, {dir} is an empty folder for its output, and in a peer's, {} is the
program. For example: --peer perf='perf record -o {dir}/data -- {}'
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Iterable, NamedTuple

OPENMP = ["clang", "-O2", "-g", "-fopenmp", "workloads.c"]
GNU = ["gcc", *OPENMP[1:]]
ONETBB = ["g++", "-O2", "-g", "-std=c++17", "workloads-tbb.cpp", "-ltbb"]
WORKLOADS = {"tiny-tasks": OPENMP, "gcc-tiny-tasks": GNU, "tiny-tbb-tasks": ONETBB, "locks": OPENMP,
             "gcc-locks": GNU, "omp-locks": OPENMP, "gcc-omp-locks": GNU, "criticals": OPENMP,
             "gcc-criticals": GNU, "gcc-atomics": GNU,
             "regions": OPENMP, "gcc-regions": GNU, "coarse-tasks": OPENMP}
SCALED = ["tiny-tasks", "tiny-tbb-tasks"]  # these take a number of repetitions
UNFOLDED = ["--max-size", "3G"]  # a folded profile is analysed while it is recorded
MANY_TASKS = 100_000  # with fewer, the bytes for each are mostly fixed costs

Command = list[str]


class Cost(NamedTuple):
    wall: float
    cpu: float
    peak_bytes: int
    disk_bytes: int


class Round(NamedTuple):
    plain: Cost
    record: Cost
    report: Cost
    tasks: int
    accounted: float  # work plus the runtime's overhead, in seconds
    peers: dict[str, Cost | None]


class Failure(Exception):
    pass


def fill(template: Command, folder: str, program: Command) -> Command:
    words = [each for word in template for each in (program if word == "{}" else [word])]
    return [word.replace("{dir}", folder) for word in words]


def measure(command: Command, threads: int, written: str) -> tuple[Cost, bytes]:
    """The cost includes the size of the folder `written`."""
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads)}
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        try:
            child = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL,
                                     stdout=output, stderr=errors)
        except OSError as error:
            raise Failure(f"cannot run {command[0]}: {error.strerror}") from error
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if child.returncode:
            said = errors.read().decode(errors="replace")[-500:]
            raise Failure(f"{shlex.join(command)} ended with {child.returncode}\n{said}")
        size = sum(path.stat().st_size for path in Path(written).rglob("*") if path.is_file())
        cpu = usage.ru_utime + usage.ru_stime
        return Cost(wall, cpu, usage.ru_maxrss * 1024, size), output.read()


def measure_under(tool: Command, program: Command, threads: int) -> Cost:
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as programs:
        return measure(fill(tool, ours, fill(program, programs, [])), threads, ours)[0]


def measure_peer(peer: Command, program: Command, threads: int) -> Cost | None:
    try:
        return measure_under(peer, program, threads)
    except Failure as failure:
        print(failure, file=sys.stderr)
        return None


@dataclass
class Bench:
    parspan: str
    rounds: int
    peers: dict[str, Command]

    def run_round(self, program: Command, threads: int, peers: dict[str, Command],
                  *options: str) -> Round:
        plain = measure_under(["{}"], program, threads)
        with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as programs:
            profile = f"{ours}/profile"
            record, _ = measure([self.parspan, "record", "-o", profile, "--threads", str(threads),
                                 *options, "--", *fill(program, programs, [])], threads, ours)
            report, text = measure([self.parspan, "report", "--format", "json", profile], 1, ours)
        result = json.loads(text)
        accounted = (result["work_ns"] + result["overhead_ns"]) / 1e9
        costs = {name: measure_peer(peer, program, threads) for name, peer in peers.items()}
        return Round(plain, record, report, result["tasks"], accounted, costs)

    def print_recording(self, programs: dict[str, Command], counts: list[int]) -> None:
        print_row("recording", ["threads", "plain", "record", "its CPU", "accounted", "B/task",
                                "ns/task",
                                *(cell for name in self.peers for cell in (name, "B/task"))])
        for name, program in programs.items():
            for threads in counts:
                rounds = [self.run_round(program, threads, self.peers) for _ in range(self.rounds)]
                print_row(name, [str(threads), *own_cells(rounds, threads),
                                 *(c for peer in self.peers for c in peer_cells(rounds, peer))])

    def print_analysis(self, programs: dict[str, Command]) -> None:
        print()
        print_row("analysis", ["tasks", "report", "/ record", "ns/task", "B/task"])
        for name, program in programs.items():
            for size, count in ((1, self.rounds), (10, 1)):
                rounds = [self.run_round([*program, str(size)], 1, {}, *UNFOLDED)
                          for _ in range(count)]
                print_row(f"{name} x{size}", analysis_cells(rounds))


def print_row(name: str, cells: list[str]) -> None:
    print(f"{name:19}" + "".join(f"{cell:>10}" for cell in cells), flush=True)


def ratio(pairs: Iterable[tuple[float, float]]) -> str:
    return f"{median(part / whole for part, whole in pairs):.2f}x"


def per_task(amount: float, tasks: int) -> str:
    return f"{amount / tasks:.1f}" if tasks >= MANY_TASKS else "-"


def own_cells(rounds: list[Round], threads: int) -> list[str]:
    """Idle threads spin in a plain run, so only one thread's CPU time is all accounted for."""
    return [
        f"{median(each.plain.wall for each in rounds):.2f}s",
        ratio((each.record.wall, each.plain.wall) for each in rounds),
        ratio((each.record.cpu, each.plain.cpu) for each in rounds),
        ratio((each.accounted, each.plain.cpu) for each in rounds) if threads == 1 else "-",
        per_task(rounds[0].record.disk_bytes, rounds[0].tasks),
        per_task(1e9 * median(each.record.wall - each.plain.wall for each in rounds),
                 rounds[0].tasks),
    ]


def peer_cells(rounds: list[Round], name: str) -> list[str]:
    pairs = [(cost, each.plain) for each in rounds if (cost := each.peers[name])]
    if len(pairs) < len(rounds):
        return ["failed", "-"]
    return [ratio((cost.wall, plain.wall) for cost, plain in pairs),
            per_task(pairs[0][0].disk_bytes, rounds[0].tasks)]


def analysis_cells(rounds: list[Round]) -> list[str]:
    tasks, seconds = rounds[0].tasks, median(each.report.wall for each in rounds)
    return [f"{tasks / 1e6:.1f}M", f"{seconds:.2f}s",
            ratio((each.report.wall, each.record.wall) for each in rounds),
            per_task(seconds * 1e9, tasks), per_task(rounds[0].report.peak_bytes, tasks)]


def build(name: str, folder: str) -> Command:
    binary = Path(folder, WORKLOADS[name][0])
    if not binary.exists():
        subprocess.run([*WORKLOADS[name], "-o", binary], cwd=Path(__file__).parent, check=True)
    return [str(binary), name.removeprefix("gcc-")]


def named_command(text: str) -> tuple[str, Command]:
    name, _, command = text.partition("=")
    if not name or not command.strip():
        raise argparse.ArgumentTypeError("write NAME='COMMAND'")
    return name, shlex.split(command)


def peer_command(text: str) -> tuple[str, Command]:
    name, command = named_command(text)
    return name, command if "{}" in command else [*command, "{}"]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parspan", default="parspan", help="the build to measure")
    parser.add_argument("--rounds", type=int, default=9, help="runs behind each median")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--workloads", nargs="*", choices=WORKLOADS,
                        help="the bundled ones to run; all, unless there is a command")
    parser.add_argument("--program", type=named_command, action="append", default=[],
                        metavar="NAME=COMMAND", help="one more program to run")
    parser.add_argument("--peer", type=peer_command, action="append", default=[],
                        metavar="NAME=COMMAND", help="another tool to run each program under")
    parser.add_argument("--no-analysis", action="store_true", help="leave out the second table")
    parser.add_argument("command", nargs="*", help="a program to run in place of the bundled ones")
    options = parser.parse_args()
    if options.rounds < 1 or min(options.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    if options.workloads is None:
        options.workloads = [] if options.command else list(WORKLOADS)
    if options.command:
        options.program.append((Path(options.command[0]).name, options.command))
    return options


def main() -> None:
    options = parse_options()
    bench = Bench(options.parspan, options.rounds, dict(options.peer))
    with tempfile.TemporaryDirectory() as folder:
        bundled = {name: build(name, folder) for name in options.workloads}
        bench.print_recording(bundled | dict(options.program), options.threads)
        scaled = {name: bundled[name] for name in SCALED if name in bundled}
        if scaled and not options.no_analysis:
            bench.print_analysis(scaled)


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(f"overhead.py: {failure}")
