"""The verb export, with the programs that read each format."""

import functools
import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import PARSPAN, ask, build, line_of, new_folder, record, run

FLAMEGRAPH = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
FORMATS = ["perfetto", "folded", "dot"]
ODD_NAME = b'<b>&amp;"\\N;\n\xff 1'
ODD_TEXT = '<b>&amp;"\\N;?\ufffd 1'


@functools.cache
def stages():
    return record(build("whatif.c"), "stages")


@functools.cache
def oddly_named():
    literal = "".join(f"\\{byte:03o}" for byte in ODD_NAME)
    return record(build("behaviour_names.c", "gcc", f'-DSOURCE="{literal}"'))


def export(form, *arguments, **how):
    return run(PARSPAN, "export", "--to", form, *arguments, **how)


def events(done, phase):
    return [event for event in json.loads(done.stdout)["traceEvents"] if event["ph"] == phase]


def stacks(*arguments):
    lines = export("folded", *arguments).stdout.splitlines()
    return [(stack.split(";"), int(ns)) for stack, ns in (line.rsplit(" ", 1) for line in lines)]


def drawn(command, tag, text):
    """The texts in the picture that a command makes, without any complaint."""
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    done = run(*command, stdin=None, input=text)
    assert done.stderr == ""
    return [node.text for node in ElementTree.fromstring(done.stdout).findall(f".//{{*}}{tag}")]


def graph(*arguments):
    return "\n".join(drawn(["dot", "-Tsvg"], "text", export("dot", *arguments).stdout))


def flames(*arguments):
    return drawn([FLAMEGRAPH], "title", export("folded", *arguments).stdout)


@pytest.mark.timing
@pytest.mark.parametrize("phase", [[], ["--region", "inner"], ["--since", 0.05, "--until", 0.25]])
def test_each_format_has_the_reports_figures(phase):
    result = ask("report", *phase, stages())
    assert sum(ns for _, ns in stacks(*phase, stages())) == result["work_ns"]
    assert sum(ns for _, ns in stacks("--by", "critical", *phase, stages())) == result["span_ns"]
    slices = events(export("perfetto", *phase, stages()), "X")
    assert sum(s["args"].get("critical_ns", 0) for s in slices) == result["span_ns"]
    figures = re.search(r"Work +(\S+ \S+).*\n +Span +(\S+ \S+)", run(
        PARSPAN, "report", *phase, stages()).stdout)
    assert f"Work {figures[1]}, span {figures[2]}" in graph(*phase, stages())


def test_slices_never_overlap_and_arrows_end_inside_them():
    done = export("perfetto", record(build("omp-dependences.c"), "diamond", threads=4))
    assert "Critical path" in [event["args"]["name"] for event in events(done, "M")]
    tracks = {}
    for event in events(done, "X"):
        start, end = round(event["ts"] * 1000), round((event["ts"] + event["dur"]) * 1000)
        track = tracks.setdefault(event["tid"], [])
        assert not track or track[-1][1] < start
        track.append((start, end))
    arrows = list(zip(events(done, "s"), events(done, "f"), strict=True))
    assert any(tail["tid"] != head["tid"] for tail, head in arrows)
    for tail, head in arrows:
        assert tail["id"] == head["id"] and tail["ts"] <= head["ts"]
        for tip in (tail, head):
            assert any(start <= round(tip["ts"] * 1000) <= end for start, end in tracks[tip["tid"]])


def test_pictures_show_sites_and_functions():
    task = f"task at whatif.c:{line_of('whatif.c', 'solve')}"
    assert task in graph(stages())
    titles = flames(stages())
    assert all(any(title.startswith(f"{name} (") for title in titles) for name in [task, "load"])


def test_names_stay_text():
    title = f"region at {ODD_TEXT}:101"
    assert title in [event["name"] for event in events(export("perfetto", oddly_named()), "X")]
    assert title in graph(oddly_named()).splitlines()
    assert any(title.replace(";", ":") in stack for stack, _ in stacks(oddly_named()))


def test_limits_say_what_they_leave_out():
    folder = record(build("behaviour.c"), "many_tasks")
    done = export("perfetto", "--limit", 50, folder)
    assert 0 < len(events(done, "X")) <= 50 and len(events(done, "s")) <= 50
    assert "are merged" in done.stderr
    assert any("are merged" in text for text in json.loads(done.stdout)["otherData"]["warnings"])
    assert "are merged" in export("folded", "--limit", 2, stages()).stderr
    assert re.search(r"Left out: \d+ sites", graph("--limit", 1, stages()))


@pytest.mark.timing
def test_folded_profile_has_no_timeline():
    folder = record(build("long-runs.c"), "tiny_tasks", threads=1, options=["--max-size", "1M"])
    assert "larger --max-size" in export("perfetto", folder, status=1).stderr
    assert sum(ns for _, ns in stacks(folder)) == ask("report", folder)["work_ns"]
    assert f"task at long-runs.c:{line_of('long-runs.c', 'long')}" in graph(folder)


def test_incomplete_profile_says_so():
    folder = record(build("behaviour.c"), "raises", 9, status=137)
    warning = ask("report", folder)["warnings"][0]
    assert all(warning in export(form, folder).stderr for form in FORMATS)
    assert "Incomplete profile" in graph(folder)


def test_ranks():
    folder = new_folder() / "profile"
    for rank, tasks in enumerate([10, 500000]):
        step = {"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0, "SLURM_PROCID": rank,
                "SLURM_STEP_NUM_TASKS": 2}
        run(PARSPAN, "record", "-o", folder, "--", build("mpi-tasks.c"), tasks, env=step)

    def processes(*options):
        names = events(export("perfetto", *options, folder), "M")
        return [event["args"]["name"] for event in names if event["name"] == "process_name"]

    assert processes() == ["mpi-tasks, rank 0", "mpi-tasks, rank 1"]
    assert processes("--rank", 0) == ["mpi-tasks, rank 0"]
    assert "This is rank 1" in export("folded", folder).stderr
    assert "Rank 0 of 2" in graph("--rank", 0, folder)
    assert "no figures for rank 5" in export("perfetto", "--rank", 5, folder, status=2).stderr


@pytest.mark.parametrize("words, status, remedy", [
    ([], 2, "needs --to"),
    (["--to", "svg"], 2, "perfetto, folded or dot"),
    (["--to", "dot", "--by", "work"], 2, "only with --to folded"),
    (["--to", "folded", "--by", "span"], 2, "work or critical"),
    (["--to", "dot", "--limit", "0"], 2, "from 1 to 62"),
    (["--to", "perfetto", "--since", "500"], 2, "The recording lasts"),
    (["--to", "perfetto", "--region", "iner"], 2, "inner"),
    (["--to", "dot", "-o", "missing/graph"], 1, "Choose another file"),
])
def test_bad_input(words, status, remedy):
    done = run(PARSPAN, "export", *words, stages(), status=status)
    assert remedy in done.stderr and done.stdout == ""
