"""Prints the closing line, from Meson's log folder, pytest's JUnit reports and other outcomes."""

import json
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case):
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def count(report):
    if not report.exists():
        return Counter(failed=1)
    cases = ElementTree.parse(report).iter("testcase")
    last_tries = {(case.get("classname"), case.get("name")): case for case in cases}
    return Counter(map(outcome, last_tries.values()))


logs = Path(sys.argv[1])
counts = count(logs / "testlog.junit.xml")
# A test program that aborts leaves no failed case in the JUnit report.
if (logs / "testlog.json").exists():
    programs = [json.loads(line) for line in (logs / "testlog.json").read_text().splitlines()]
    broken = sum(program["result"] not in ("OK", "SKIP") for program in programs)
    counts["failed"] = max(counts["failed"], broken)
for result in sys.argv[2:]:
    counts += count(Path(result)) if result.endswith(".xml") else Counter([result])
skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
sys.exit(1 if counts["failed"] else 0)
