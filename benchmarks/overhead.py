#!/usr/bin/env python3
"""Prints what recording costs, as ratios of runs taken side by side.

With no command it runs the bundled workloads; with one, that command.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

WORKLOADS = ["coarse-tasks", "regions", "locks", "tiny-tasks"]
HEADING = "workload          threads   plain   record  work/CPU  bytes/task  report/record"


class Cost(NamedTuple):
    wall: float
    cpu: float
    output: bytes


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command: list[str], threads: int) -> Cost:
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads)}
    wall, cpu = time.perf_counter(), children_cpu()
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
    return Cost(time.perf_counter() - wall, children_cpu() - cpu, done.stdout)


def compare(parspan: str, command: list[str], threads: int, rounds: int, profile: Path) -> str:
    plains, slowdowns, works, analyses = [], [], [], []
    for _ in range(rounds):
        shutil.rmtree(profile, ignore_errors=True)
        plain = measure(command, threads)
        record = measure([parspan, "record", "-o", str(profile), "--", *command], threads)
        report = measure([parspan, "report", "--format", "json", str(profile)], threads)
        result = json.loads(report.output)
        plains.append(plain.wall)
        slowdowns.append(record.wall / plain.wall)
        works.append(result["work_ns"] / 1e9 / plain.cpu)
        analyses.append(report.wall / record.wall)
    size = sum(part.stat().st_size for part in profile.iterdir())
    per_task = f"{size / result['tasks']:.1f}" if result["tasks"] else "-"
    work = f"{median(works):.2f}" if threads == 1 else "-"  # idle threads spin in a plain run
    return (
        f"{threads:7} {median(plains):6.2f}s {median(slowdowns):7.2f}x {work:>9} "
        f"{per_task:>11} {median(analyses):13.2f}x"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parspan", default="parspan", help="the build to measure")
    parser.add_argument("--rounds", type=int, default=9, help="runs behind each median")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("command", nargs="*")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.command:
            commands = {Path(options.command[0]).name: options.command}
        else:
            binary = f"{scratch}/workloads"
            source = Path(__file__).with_name("workloads.c")
            subprocess.run(["clang", "-O2", "-g", "-fopenmp", source, "-o", binary], check=True)
            commands = {name: [binary, name] for name in WORKLOADS}
        print(HEADING)
        for name, command in commands.items():
            for threads in options.threads:
                row = compare(options.parspan, command, threads, options.rounds, Path(scratch, "p"))
                print(f"{name:17} {row}", flush=True)


if __name__ == "__main__":
    main()
