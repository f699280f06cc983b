#!/usr/bin/env python3
"""Sets the first finding's predicted gain on two cores beside the measured one.

Each program has a planted cause and a twin in which that is fixed. The
measured gain is the plain program's time over its twin's, on two threads, taken side by side.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parent.parent
# By source: the compiler, and each case with the property that it plants.
CASES = {
    "benchmarks/planted.c": ("gcc", {
        "triangle": "imbalance-in-loop", "heavy_start": "imbalance-in-loop",
        "three_iterations": "insufficient-work-in-loop", "serial_loop": "serial-stretch",
        "loop_in_single": "unparallelized-in-single", "loop_in_master": "unparallelized-in-master",
        "forgotten_for": "repeated-work", "long_critical": "critical-contention",
        "long_lock": "lock-contention", "shared_generator": "hidden-lock-contention",
        "sleep_first": "blocking-on-critical-path", "one_long_task": "too-few-tasks",
        "tiny_tasks": "tasks-too-fine", "tiny_chunks": "tasks-too-fine",
        "short_regions": "regions-too-short"}),
    "tests/programs/resources.cpp": ("g++", {
        "true_sharing": "true-sharing", "false_sharing": "false-sharing",
        "reference_count": "true-sharing", "shared_table": "true-sharing",
        "page_faults": "page-faults", "spin_waiting": "spin-waiting",
        "large_reduction": "large-reduction"}),
}
NEAR = 0.25


def run(*command: object, fault: int = 1) -> str:
    environment = {**os.environ, "OMP_NUM_THREADS": "2", "FAULT": str(fault)}
    return subprocess.check_output([str(word) for word in command], env=environment, text=True)


def seconds(binary: Path, case: str, fault: int) -> float:
    start = time.perf_counter()
    run(binary, case, fault=fault)
    return time.perf_counter() - start


def try_once(parspan: str, binary: Path, case: str, cores: int) -> tuple[str, float, float]:
    """The first finding's property, its predicted gain, and the measured gain."""
    profile = binary.with_name("profile")
    run(parspan, "record", "-o", profile, "--", binary, case)
    report = json.loads(run(parspan, "report", "--format", "json", "--cores", cores, profile))
    first = (report["findings"] or [{"property": "none", "gain": 1}])[0]
    measured = seconds(binary, case, 1) / seconds(binary, case, 0)
    return first["property"], first["gain"] or 1, measured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parspan", default="parspan", help="the build to measure")
    parser.add_argument("--rounds", type=int, default=5, help="runs behind each median")
    parser.add_argument("--cores", type=int, default=64, help="that the findings are ranked for")
    options = parser.parse_args()
    results: list[tuple[bool, bool]] = []
    print(f"{'program':28}{'cause first':>12}{'predicted':>11}{'measured':>10}{'error':>8}")
    with tempfile.TemporaryDirectory() as scratch:
        for source, (compiler, cases) in CASES.items():
            binary = Path(scratch) / Path(source).stem
            run(compiler, "-O2", "-g", "-fopenmp", ROOT / source, "-o", binary)
            for case, cause in cases.items():
                firsts, *gains = zip(*(try_once(options.parspan, binary, case, options.cores)
                                       for _ in range(options.rounds)))
                predicted, measured = (float(median(each)) for each in gains)
                error = predicted / measured - 1
                results.append((2 * firsts.count(cause) > len(firsts), abs(error) <= NEAR))
                print(f"{case:28}{firsts.count(cause):7} of {len(firsts)}"
                      f"{predicted:11.2f}{measured:10.2f}{error:+8.0%}", flush=True)
    named, near = map(sum, zip(*results))
    print(f"Of {len(results)} programs, {named} have the cause first, and {near} a gain within "
          f"{NEAR:.0%}.")


if __name__ == "__main__":
    main()
