"""A profile of each released format still gives the figures that it gave when it was recorded."""

import json
from pathlib import Path

import pytest
from harness import build, profile, report

STORED = Path(__file__).resolve().parent.parent / "profiles"
TOTALS = ["work_ns", "span_ns", "elapsed_ns", "blocked_ns", "tasks", "clock", "complete"]
SITE = ["file", "line", "function", "kind", "count", "work_ns", "span_ns", "critical_ns"]
LOCK = ["file", "line", "held_ns", "wait_ns"]


def is_own(row):
    return row["module"].endswith("/sample")


def figures(result):
    """Format 1.0 has no samples or regions, and its figures have no keys for them."""
    code = {
        key: [[row["name"], row["work_ns"], row["critical_ns"]] for row in result[key][:2]]
        for key in ["regions", "functions"]
    }
    return {key: result[key] for key in TOTALS} | {key: code[key] for key in code if code[key]} | {
        "sites": [[row[key] for key in SITE] for row in result["sites"]],
        "locks": [[row[key] for key in LOCK] for row in result["locks"] if is_own(row)],
    }


@pytest.mark.parametrize("version", ["1.0", "1.1", "1.1-folded", "1.2"])
def test_stored_profile_opens_whole(version):
    expected = json.loads((STORED / f"{version}.json").read_text())
    assert figures(report(STORED / version)) == expected


def test_the_sample_still_has_the_stored_sites():
    def sites(rows):
        return {(line, kind, count) for _, line, _, kind, count, *_ in rows if kind != "serial"}

    result = figures(profile(build("sample.cpp", "clang++", "-std=c++17", "-ltbb")))
    assert sites(result["sites"]) == sites(json.loads((STORED / "1.0.json").read_text())["sites"])
