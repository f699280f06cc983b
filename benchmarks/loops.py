#!/usr/bin/env python3
"""Prints the verdict of `parspan loops` on kernels with a known limit, and for those that have a
fixed version, the gain that it predicts beside the one that the fix gives.

Predictions and measurements take turns, and each figure is the median of the rounds. A measurement
is the median ratio of CPU times over a few pairs of runs.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from statistics import median
from typing import Any

SOURCE = Path(__file__).resolve().parent.parent / "tests/programs/loop-kernels.c"
KERNELS = ["streaming", "rows", "chasing", "division", "roots", "reduction", "carrying", "dense"]
KERNELS += ["calling", "converging", "binning"]
FIXED = ["streaming", "division", "reduction"]
LENGTH = "20"
PAIRS = 3


def analyse(parspan: str, binary: Path) -> dict[str, Any]:
    command = [parspan, "loops", "--format", "json", "--count", "32", str(binary), LENGTH, *KERNELS]
    done = subprocess.run(command, cwd=binary.parent, capture_output=True, check=True)
    rows = sorted(json.loads(done.stdout)["loops"], key=lambda row: int(row["work_ns"]))
    return {row["function"]: row for row in rows}


def measure_gain(binary: Path, kernel: str) -> float:
    command = [str(binary), LENGTH, *[kernel, f"{kernel}_fixed"] * PAIRS]
    environment = {**os.environ, "SHOW_TIME": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, check=True)
    times = [float(word) for word in done.stderr.split()]
    return median(before / after for before, after in zip(times[::2], times[1::2]))


def print_kernels(parspan: str, binary: Path, rounds: int) -> None:
    results, fixes = [], []
    for _ in range(rounds):
        results.append(analyse(parspan, binary))
        fixes.append({kernel: measure_gain(binary, kernel) for kernel in FIXED})
    for kernel in KERNELS:
        rows = [result[kernel] for result in results]
        verdicts = Counter(f"{row['verdict']} ({row['limit']})" for row in rows)
        gains = [row["gain"] or 1 for row in rows]
        line = f"{binary.name:6}{kernel:10} {dict(verdicts)}, gain {median(gains):.2f}"
        line += f" ({min(gains):.2f} to {max(gains):.2f})"
        if kernel in FIXED:
            measured = median(fix[kernel] for fix in fixes)
            line += f", measured {measured:.2f}, error {median(gains) / measured - 1:+.0%}"
        print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parspan", default="parspan")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for compiler in "gcc", "clang":
            binary = Path(scratch) / compiler
            flags = ["-O2", "-g", "-fopenmp", str(SOURCE), "-lm", "-o", str(binary)]
            subprocess.run([compiler, *flags], check=True)
            print_kernels(options.parspan, binary, options.rounds)


if __name__ == "__main__":
    main()
