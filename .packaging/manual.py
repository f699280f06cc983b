"""Writes the manual page, with the verbs and their options as `--help` prints them.

Usage: manual.py TEMPLATE PARSPAN OUTPUT

It keeps to Python 3.6, which is RHEL 8's.
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Iterator


def ask(*command: str) -> str:
    environment = dict(os.environ, LC_ALL="C.UTF-8")
    return subprocess.check_output(command, encoding="utf-8", env=environment)


def escape(text: str) -> str:
    for plain, escaped in [("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga")]:
        text = text.replace(plain, escaped)
    return r"\&" + text.replace("…", "...")


def describe_summary(summary: str) -> Iterator[str]:
    """Prose, and then the examples, which are indented."""
    prose, *examples = summary.split("\n  ")
    yield from [".PP", escape(" ".join(prose.splitlines()))]
    yield from [".PP", ".RS 2", ".EX", *map(escape, examples), ".EE", ".RE"]


def describe_verb(parspan: str, verb: str) -> Iterator[str]:
    text = ask(parspan, verb, "--help")
    usage, summary, *_ = text.split("\n\n")
    yield from [f".SS {verb}", rf"\fB{escape(usage.replace('Usage:', '', 1).strip())}\fR"]
    yield from describe_summary(summary)
    for option, meaning in re.findall(r"^  ((?:-[^h], )?--\S+) +(.*)", text, re.MULTILINE):
        yield from [".TP", rf"\fB{escape(option)}\fR", escape(meaning)]


def main(template: str, command: str, output: str) -> None:
    parspan = os.path.abspath(command)
    verbs = re.findall(r"^  ([a-z]+) +(.*)", ask(parspan, "--help"), re.MULTILINE)
    parts = {
        "@VERSION@": ask(parspan, "--version").strip(),
        "@SUMMARIES@": "\n".join(f".TP 10\n.B {verb}\n{escape(job)}" for verb, job in verbs),
        "@VERBS@": "\n".join(line for verb, _ in verbs for line in describe_verb(parspan, verb)),
    }
    page = re.sub("@[A-Z]+@", lambda name: parts[name[0]], Path(template).read_text("utf-8"))
    Path(output).write_text(page, "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
