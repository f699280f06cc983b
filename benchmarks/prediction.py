#!/usr/bin/env python3
"""Prints the error of `parspan predict` on 2 to 64 cores, and what a what-if costs.

Each shape is recorded once while it computes. The truth is the same program on that many threads,
sleeping in place of computing, so that two cores can stand in for many. That tests the simulated
scheduling, and says nothing of caches or bandwidth.
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from overhead import Cost, measure, ratio

HERE = Path(__file__).resolve().parent
SHAPES = ["tasks", "tree", "wavefront", "dynamic", "static", "skewed", "locked"]
CORES = [2, 3, 4, 8, 16, 32, 64]


def output(*command: object, threads: int = 2) -> str:
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads)}
    words = [str(word) for word in command]
    return subprocess.check_output(words, env=environment, text=True)


def build(source: str, scratch: Path) -> Path:
    binary = scratch / Path(source).stem
    include = f"-I{HERE.parent}/libprof/include"
    output("clang", "-O2", "-g", "-fopenmp", include, HERE / source, "-o", binary)
    return binary


def print_errors(parspan: str, scratch: Path, threads: int, rounds: int) -> None:
    binary, profile = build("shapes.c", scratch), scratch / "profile"
    print("cores    " + "".join(f"{cores:8}" for cores in CORES))
    errors: list[float] = []
    for shape in SHAPES:
        output(parspan, "record", "-o", profile, "--threads", threads, "--", binary, shape)
        options = ["--format", "json", "--region", "shape", "--cores", ",".join(map(str, CORES))]
        for point in json.loads(output(parspan, "predict", *options, profile))["points"]:
            runs = (output(binary, shape, "sleep", threads=point["cores"]) for _ in range(rounds))
            errors.append(point["time_ns"] / 1e6 / median(map(float, runs)) - 1)
        print(f"{shape:9}" + "".join(f"{e:+8.1%}" for e in errors[-len(CORES):]), flush=True)
    sizes = [abs(error) for error in errors]
    print(f"median error {median(sizes):.1%}, worst {max(sizes):.1%}")


def run_shuffled(commands: list[list[str]], profile: Path) -> list[Cost]:
    """On a virtual machine, a command is quicker after one that has freed more memory."""
    order = random.sample(range(len(commands)), len(commands))
    costs = {i: measure([*commands[i], str(profile)], 1, str(profile))[0] for i in order}
    return [costs[i] for i in sorted(costs)]


def print_cost(parspan: str, scratch: Path, rounds: int) -> None:
    """Each round has a second report, which shows the noise."""
    binary, profile = build("workloads.c", scratch), scratch / "profile"
    for workload, function in (("many-tasks", "fib"), ("one-producer", "serial_fib")):
        output(parspan, "record", "-o", profile, "--max-size", "3G", "--", binary, workload)
        report = json.loads(output(parspan, "report", "--format", "json", profile))
        site = max(report["sites"], key=lambda row: int(row["count"]))
        changes = [f"--{change} {target}=2" for change in ("speedup", "parallelize")
                   for target in (function, f"workloads.c:{site['line']}")]
        verbs = ["report", *(f"whatif {change}" for change in changes), "report"]
        commands = [[parspan, *verb.split()] for verb in verbs]
        costs = [run_shuffled(commands, profile) for _ in range(rounds)]
        seconds = median(each[0].wall for each in costs)
        print(f"{workload}, {report['tasks']:,} tasks, against a report of {seconds:.2f} s")
        for i, verb in enumerate(verbs[1:], 1):
            print(f"  {verb:40} time {ratio((each[i].wall, each[0].wall) for each in costs)}"
                  f"  CPU {ratio((each[i].cpu, each[0].cpu) for each in costs)}"
                  f"  memory {ratio((each[i].peak_bytes, each[0].peak_bytes) for each in costs)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parspan", default="parspan", help="the build to measure")
    parser.add_argument("--rounds", type=int, default=3, help="runs behind each median")
    parser.add_argument("--threads", type=int, default=2, help="of the recorded runs")
    parser.add_argument("--only", choices=["errors", "cost"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.only != "cost":
            print_errors(options.parspan, Path(scratch), options.threads, options.rounds)
        if options.only != "errors":
            print_cost(options.parspan, Path(scratch), options.rounds)


if __name__ == "__main__":
    main()
