#!/usr/bin/env python3
"""Prints the error of `parspan predict` on 2 to 64 cores, and what a what-if costs.

Each shape is recorded once while it computes. The truth is the same program on that many threads,
sleeping in place of computing, so that two cores can stand in for many. That tests the simulated
scheduling, and says nothing of caches or bandwidth.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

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


def seconds(*command: object) -> float:
    start = time.perf_counter()
    output(*command)
    return time.perf_counter() - start


def print_cost(parspan: str, scratch: Path, rounds: int) -> None:
    binary, profile = build("workloads.c", scratch), scratch / "profile"
    output(parspan, "record", "-o", profile, "--", binary, "many-tasks")
    report = json.loads(output(parspan, "report", "--format", "json", profile))
    site = max(report["sites"], key=lambda row: int(row["count"]))
    for target in ("fib", f"workloads.c:{site['line']}"):
        whatif = [parspan, "whatif", "--speedup", f"{target}=2", profile]
        ratios = [seconds(*whatif) / seconds(parspan, "report", profile) for _ in range(rounds)]
        print(f"whatif {target} / report on {report['tasks']:,} tasks: {median(ratios):.2f}x")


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
