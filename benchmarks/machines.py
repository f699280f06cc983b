#!/usr/bin/env python3
"""Prints the forecast's errors against speed-ups that were measured on real machines.

The table is CSV with the columns kernel, machine, threads and speedup. A machine is one that
`parspan predict --machine` knows, or a file. Rows of kernels that have no profile are left out.
"""

import argparse
import csv
import json
import subprocess
from collections import defaultdict
from statistics import mean, median

Series = dict[tuple[str, str], dict[int, float]]


def read_table(path: str, cores: list[int]) -> Series:
    series: Series = defaultdict(dict)
    with open(path, encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            if int(row["threads"]) in cores:
                key = (row["kernel"].upper(), row["machine"])
                series[key][int(row["threads"])] = float(row["speedup"])
    return series


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("profiles", nargs="+", metavar="KERNEL=PROFILE")
    parser.add_argument("--parspan", default="parspan", help="the build to measure")
    parser.add_argument("--region", help="the part of each run that the table is about")
    parser.add_argument("--cores", type=int, nargs="+", default=[8, 16, 32, 64])
    options = parser.parse_args()
    pairs = (word.split("=", 1) for word in options.profiles)
    profiles = {kernel.upper(): path for kernel, path in pairs}
    errors: list[float] = []
    inside = 0
    print("kernel, machine: forecast / measured on", *options.cores, "cores; * is out of range")
    for (kernel, machine), truths in read_table(options.table, options.cores).items():
        if kernel not in profiles:
            continue
        command = [options.parspan, "predict", "--format", "json", "--machine", machine,
                   "--cores", ",".join(map(str, truths)),
                   *(["--region", options.region] if options.region else []), profiles[kernel]]
        print(f"{kernel:4}{machine:15}", end="")
        for point in json.loads(subprocess.check_output(command))["points"]:
            truth = truths[point["cores"]]
            true_ns = point["time_ns"] * point["speedup"] / truth
            holds = point["lower_ns"] <= true_ns <= point["upper_ns"]
            inside += holds
            errors.append(abs(point["speedup"] / truth - 1))
            print(f"{point['speedup']:7.1f} /{truth:5.1f}{' ' if holds else '*'}", end="")
        print()
    if not errors:
        parser.error("the table has no row for these kernels and cores")
    print(f"{len(errors)} points: median error {median(errors):.1%}, mean {mean(errors):.1%}, "
          f"worst {max(errors):.1%}; {inside / len(errors):.0%} within the range")


if __name__ == "__main__":
    main()
