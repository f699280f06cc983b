"""--events counts what the program did, for anyone, and refuses what it cannot count."""

import json
import os
import platform
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import PARSPAN, PREFIX, build, named, new_folder, record, report, run
from stored import Counts

NOBODY = 65534
SOFTWARE = ["page-faults", "context-switches", "cpu-migrations"]
EVENTS = ["--events", ",".join(SOFTWARE)]


@pytest.fixture
def program():
    return build("counted.c")


@pytest.fixture
def folder():
    return new_folder() / "profile"


@pytest.fixture
def simulated():
    """The environment of a Skylake server with two counters."""
    settings = Path("/sys/bus/event_source/devices").glob("cpu*/rdpmc")
    if platform.machine() != "x86_64" or any(not os.access(s, os.R_OK) or "2" in s.read_text()
                                             for s in settings):
        pytest.skip("rdpmc may not fault here, so it cannot be simulated")
    library = build("counted_pmu.c", "gcc", "-shared", "-fPIC", "-fno-openmp")
    return {"LD_PRELOAD": library, "LIBPFM_FORCE_PMU": "skx", "PARSPAN_CLOCK": "cpu"}


def assert_software_counts(folder):
    counts = Counts(folder).by_region
    assert 2000 <= counts["faults"]["page-faults"] <= 2020, counts
    assert counts["sleeps"]["page-faults"] <= 20, counts
    assert 190 <= counts["sleeps"]["context-switches"] <= 400, counts
    assert counts["faults"]["context-switches"] <= 100, counts
    if len(os.sched_getaffinity(0)) > 1 and Path("/proc/thread-self/sched").exists():
        assert 190 <= counts["moves"]["cpu-migrations"] <= 230, counts


@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_software_events(compiler):
    folder = record(build("counted.c", compiler), "software", options=EVENTS)
    assert_software_counts(folder)
    assert report(folder)["complete"]


@pytest.mark.skipif(os.getuid() != 0, reason="the other tests are unprivileged already")
def test_software_events_need_no_privileges(program):
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        shutil.copytree(PREFIX, home / "prefix")
        os.chown(home, NOBODY, NOBODY)
        run(home / "prefix/bin/parspan", "record", "--threads", 2, *EVENTS,
            shutil.copy(program, home), "software",
            cwd=home, user=NOBODY, group=NOBODY, extra_groups=[])
        assert_software_counts(home / "parspan.data")


def test_software_events_need_no_perf_event(program, folder):
    confined = [build("sampled.c"), "forbids_perf", PARSPAN]
    if run(*confined, "--version", status=None).returncode:
        pytest.skip("there is no seccomp here")
    done = run(*confined, "record", "-o", folder, "--threads", 2, "--events", "auto", program,
               "software")
    assert "not counting instructions: perf_event is forbidden here" in done.stderr
    assert_software_counts(folder)
    assert len(Counts(folder).left_out) == done.stderr.count("not counting") == 4


def test_software_events_need_no_launcher(program, folder):
    tool = next(PREFIX.rglob("libparspan-ompt.so"))
    env = {"OMP_TOOL_LIBRARIES": tool, "PARSPAN_OUTPUT": folder, "OMP_NUM_THREADS": 2}
    done = run(program, "software", env=env | {"PARSPAN_EVENTS": "cycles"})
    assert "parspan record" in done.stderr and not folder.exists()
    run(program, "software", env=env | {"PARSPAN_EVENTS": "Faults, cs,migrations,"})
    assert_software_counts(folder)


def test_own_faults_are_left_out(program):
    counts = Counts(record(program, "tiny", threads=1, options=["--events", "faults"])).by_region
    assert 1000 <= counts["faults"]["page-faults"] <= 1010 and counts["quiet"]["page-faults"] <= 10


@pytest.mark.timing
def test_reading_is_not_work(program):
    regions = report(record(program, "brief", threads=1, options=EVENTS))["regions"]
    assert 0.7 < named(regions, "cut")["work_ns"] / named(regions, "whole")["work_ns"] < 1.4


def test_spellings(program):
    given = " Page-Faults , cs,PERF_COUNT_SW_CPU_MIGRATIONS,faults,,perf::context-switches,"
    folder = record(program, "software", env={"PARSPAN_EVENTS": given})
    assert Counts(folder).roles == dict(zip(SOFTWARE, (5, 6, 7)))


@pytest.mark.parametrize("events, status, words", [
    ("cs,pagefaults", 2, 'nearest names are "page-faults"'),
    (" , ", 2, "takes auto or"),
    ("x" * 5000, 2, "no event"),
    ("task-clock", 1, "that is the work"),
    ("cs:u", 1, "takes no :u"),
], ids=lambda value: str(value)[:16])
def test_refusal_comes_first(program, events, status, words):
    folder = record(program, "software")
    before = sorted(folder.parent.rglob("*"))
    done = run(PARSPAN, "record", "-o", folder, "--events", events, "echo", "ran", status=status)
    assert words in done.stderr and "here: page-faults" in done.stderr
    assert done.stdout == "" and sorted(folder.parent.rglob("*")) == before


def test_doctor_agrees_with_record(program, folder):
    checks = json.loads(run(PARSPAN, "doctor", "--format", "json").stdout)["checks"]
    found = {check["name"]: check for check in checks}
    assert found["software events"]["detail"].startswith(", ".join(SOFTWARE))
    done = run(PARSPAN, "record", "-o", folder, "--events", "instructions", program, "software",
               status=None)
    assert (done.returncode == 0) == (found["hardware events"]["status"] == "ok")


def test_hardware_events_take_turns(program, folder, simulated):
    done = run(PARSPAN, "record", "-o", folder, "--threads", 2, "--events", "auto", "--repeat", 2,
               program, "hardware", env=simulated)
    before_start = done.stderr[:done.stderr.index("run 1 of 4")]
    assert "2 runs share them: 4 in all" in before_start and "outside the kernel" in before_start
    runs = [Counts(folder / name) for name in (".", "run-2", "run-3", "run-4")]
    assert [list(r.roles.values()) for r in runs] == [[5, 6, 7, 1, 2], [5, 6, 7, 3, 4]] * 2
    for counts in runs:
        assert [counts.by_region["busy"][name] for name in list(counts.roles)[3:]] == [20000] * 2


def test_a_hybrid_processor_needs_no_more_runs(program, folder, simulated):
    cpus = os.sched_getaffinity(0)
    command = [PARSPAN, "record", "-o", folder, "--events", "auto", "--"]
    done = run(*command, "sh", "-c", f"nproc; {program} hardware",
               env=simulated | {"LARGE_CORE": max(cpus)})
    assert "2 runs share them" in done.stderr and done.stdout.split() == [str(len(cpus))] * 2
    done = run(*command, program, "hardware", env=simulated | {"LARGE_CORE": max(cpus) + 1})
    assert "not counting instructions: none of the CPUs" in done.stderr
    assert "runs share" not in done.stderr


@pytest.mark.parametrize("processor", [
    "wsm_dp", "snb_ep", "ivb_ep", "hsw_ep", "bdw_ep", "skx", "clx", "icx", "spr",
    "amd64_fam17h_zen2", "amd64_fam19h_zen3", "amd64_fam19h_zen4",
])
def test_preset_knows_the_processor(program, folder, simulated, processor):
    done = run(PARSPAN, "record", "-o", folder, "--events", "auto", program, "hardware",
               env=simulated | {"LIBPFM_FORCE_PMU": processor})
    assert "not counting" not in done.stderr
    roles = Counts(folder).roles | Counts(folder / "run-2").roles
    assert sorted(roles.values()) == [1, 2, 3, 4, 5, 6, 7]


def test_named_events_have_their_roles(program, simulated):
    events = "MEM_LOAD_UOPS_L3_HIT_RETIRED.XSNP_HITM,contended-lines,UOPS_ISSUED:ANY"
    folder = record(program, "hardware", options=["--events", events], env=simulated)
    assert list(Counts(folder).roles.values()) == [4, 0]
