"""Sums JUnit reports into one closing line. A report that is missing counts as a failure."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case):
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


counts = Counter()
for report in map(Path, sys.argv[1:]):
    if report.exists():
        counts.update(map(outcome, ElementTree.parse(report).iter("testcase")))
    else:
        counts["failed"] += 1
skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
sys.exit(1 if counts["failed"] else 0)
