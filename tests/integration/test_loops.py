"""`parspan loops` on kernels with a known limit, and on loops that it must leave alone."""

import csv
import functools
import json
import platform
from pathlib import Path

import pytest
from harness import PARSPAN, build, line_of, new_folder, record, run, warns

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it rewrites x86-64 code")

KERNELS = "loop-kernels.c"
LIMITS = {
    "streaming": ("memory", "cache-misses"),
    "rows": ("memory", "cache-misses"),
    "chasing": ("memory", "pointer-chasing"),
    "division": ("division", "division"),
    "roots": ("division", "division"),
    "reduction": ("compute", "dependence-chain"),
    "carrying": ("compute", "memory-chain"),
    "dense": ("compute", "arithmetic"),
}
ROUNDS = "20000\n"


def loops(*command, options=(), **how):
    """The result, and what went to standard error."""
    words = [PARSPAN, "loops", "--format", "json", "--count", 32, *options, "--", *command]
    done = run(*words, **{"cwd": new_folder()} | how)
    return json.loads(done.stdout), done.stderr


def hottest(result, function):
    rows = [row for row in result["loops"] if function in row["function"]]
    return max(rows, key=lambda row: row["work_ns"])


def kernels(names, compiler="gcc", *flags, rounds=6):
    command = [build(KERNELS, compiler, *flags, "-lm"), rounds, *names]
    result, messages = loops(*command)
    assert messages.count(run(*command).stdout) == 2
    return result


def assert_limits(rows):
    """A busy machine may cost one verdict, if that has a doubt."""
    wrong = [row for name, row in rows.items() if (row["verdict"], row["limit"]) != LIMITS[name]]
    assert len(wrong) <= 1 and all(row["doubt"] for row in wrong), wrong


@functools.cache
def guest():
    return build("loop-guest.c", "gcc")


@pytest.mark.timing
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_kernels_get_their_verdicts(compiler):
    result = kernels(LIMITS, compiler)
    rows = {name: hottest(result, name) for name in LIMITS}
    assert_limits(rows)
    assert rows["chasing"]["static"]["pointer_chasing"]
    assert "reciprocal" in rows["division"]["fix"] and rows["roots"]["gain"] is None
    assert rows["reduction"]["gain"] <= 4 and rows["division"]["useful_cores"] is None
    assert rows["reduction"]["line"] == line_of(KERNELS, "reduction")
    weights = [row["critical_ns"] + row["work_ns"] / result["cores"] for row in result["loops"]]
    assert all(first + 2 >= second for first, second in zip(weights, weights[1:]))


@pytest.mark.timing
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("feature, bits", [("avx2", 256), ("avx512f", 512)])
def test_wide_vectors(compiler, feature, bits):
    if feature not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this processor has no {feature}")
    flags = ["-O3", f"-m{feature}", "-mfma", f"-mprefer-vector-width={bits}", "-no-pie"]
    result = kernels(["division", "dense"], compiler, *flags, rounds=12)
    rows = {name: hottest(result, name) for name in ("division", "dense")}
    assert_limits(rows)
    for row in rows.values():
        assert (row["static"]["vector_bits"], row["static"]["vector_ratio"]) == (bits, 1)


@pytest.mark.timing
def test_subnormal_numbers_are_not_blamed_on_the_divider():
    """Only some processors are slow at them."""
    result = kernels(["tiny", "division"], rounds=2)
    row = hottest(result, "tiny")
    is_slow = row["saturation"]["no_subnormals"] <= 0.75
    assert row["limit"] == ("subnormals" if is_slow else "division")
    assert hottest(result, "division")["variants"]["no_subnormals"] == "not-run"


@pytest.mark.timing
def test_trips_blocks_and_the_whole_program():
    result = kernels(["branching", "brief"])
    row, brief = hottest(result, "branching"), hottest(result, "division")
    assert (row["verdict"], brief["verdict"]) == ("division", "division")
    assert row["static"]["branches"] > 2
    assert (row["trips"]["least"], row["trips"]["most"], brief["trips"]["mean"]) == (1023, 1023, 16)
    assert row["trips"]["entries"] == pytest.approx(6 * 4000, rel=0.07)
    saved = 1 - 1 / row["gain"]
    assert result["work_ns"] - row["work_after_ns"] == pytest.approx(row["work_ns"] * saved, 0.02)
    assert row["span_after_ns"] < result["span_ns"] and 1 < row["program_gain"] < row["gain"]


@pytest.mark.timing
@pytest.mark.parametrize(
    "source, compiler, flags",
    [("loop-language.f90", "gfortran", ["-O3"]), ("loop-language.cpp", "g++", ["-O3", "-ltbb"])],
)
def test_languages(source, compiler, flags):
    binary = build(source, compiler, *flags)
    result, messages = loops(binary, options=["--threads", 2])
    row = max(result["loops"], key=lambda row: row["work_ns"])
    assert (row["verdict"], Path(row["file"]).name) == ("division", source)
    assert messages.count(run(binary).stdout) == 2


@pytest.mark.timing
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_calls_and_decisions_on_data(compiler):
    names = ["calling", "drawing", "converging", "reporting", "binning", "crowding", "negative"]
    result = kernels(names, compiler, rounds=3)
    for name, callee in ("calling", "sin"), ("drawing", "draw"):
        row = hottest(result, name)
        assert (row["limit"], row["static"]["callees"]) == ("calls", callee), row
    assert hottest(result, "converging")["limit"] == "dependence-chain"
    for name in "reporting", "binning", "crowding", "roots":
        assert hottest(result, name)["variants"]["no_division"] == "timed"
    assert hottest(result, "binning")["verdict"] == "division"
    assert not warns(result, "has no figure")


@pytest.mark.timing
def test_a_gather_from_memory():
    if "avx2" not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip("this processor has no avx2")
    row = hottest(kernels(["gathering"], "gcc", "-mavx2"), "gathering")
    assert (row["limit"], row["static"]["gathers"]) == ("cache-misses", 1), row
    assert row["iteration"]["cold_ns"] > 1.5 * row["iteration"]["warm_ns"]


@pytest.mark.timing
def test_a_memory_bound_loop_saturates_where_diagnose_says():
    command = [build("resources.cpp", "g++"), "memory_bandwidth"]
    profile = record(*command, env={"FAULT": 1})
    target = ["--cores", 48]
    result, _ = loops(*command, options=["--profile", profile, *target], env={"FAULT": 1})
    row = max(result["loops"], key=lambda row: row["work_ns"])
    text = " ".join(run(PARSPAN, "diagnose", *target, profile).stdout.split())
    assert f"of these 48 cores it has use for {row['useful_cores']}." in text
    assert "`parspan loops`" in text


@pytest.mark.timing
def test_a_library_that_does_more_than_its_name_says():
    library = build("loop-impostor.c", "gcc", "-shared", "-fPIC", "-DLIBRARY")
    here = new_folder()
    result, _ = loops(build("loop-impostor.c", "gcc", "-fno-builtin", library), cwd=here)
    assert (here / "calls").stat().st_size == 2 * 30000
    assert "did not run in a child" in hottest(result, "main")["reason"]


@pytest.mark.timing
def test_a_replay_cannot_overwrite_the_findings():
    result, _ = loops(build("loop-overrun.c", "gcc"))
    row = hottest(result, "fill")
    assert "did not run in a child" in row["reason"]
    assert (row["trips"]["least"], row["trips"]["most"]) == (1000, 1000)


@pytest.mark.timing
def test_page_faults_are_taken_from_the_samples():
    row = hottest(kernels(["allocating"]), "streaming")
    assert (row["limit"], row["fix"].split()[0]) == ("page-faults", "Allocate"), row
    assert row["iteration"]["fault_share"] > 0.5 and row["gain"] > 1.5


@pytest.mark.timing
def test_refused_loops_keep_their_static_view():
    reasons = {"printing": "call", "atomic": "atomic", "sharing": "shared"}
    result = kernels(reasons, rounds=4)
    for name, word in reasons.items():
        row = hottest(result, name)
        assert row["verdict"] == "refused" and word in row["reason"]
        assert row["static"]["instructions"] >= 3 and row["gain"] is None
        assert set(row["saturation"].values()) == {None}


@pytest.mark.timing
def test_failed_variants_cost_only_their_own_figures():
    result = kernels(["aliasing"], rounds=4)
    row = hottest(result, "aliasing")
    assert (row["variants"]["memory"], row["saturation"]["memory"]) == ("crashed", None)
    assert row["verdict"] == "division" and warns(result, "crashed")


def test_the_program_is_unchanged():
    alone, watched = new_folder(), new_folder()
    how = {"input": ROUNDS, "stdin": None}
    expected = run(guest(), 0, cwd=alone, **how).stdout
    done = run(PARSPAN, "loops", "--", guest(), 0, cwd=watched, **how)
    assert done.stdout.startswith(expected) and done.stdout.count(expected) == 1
    assert "runs twice" in done.stderr and done.stderr.count(expected) == 1
    assert (watched / "guest.out").read_text() == (alone / "guest.out").read_text()
    assert "division" in done.stdout and "one thread's" in " ".join(done.stdout.split())
    assert max(map(len, done.stdout.splitlines())) <= 100


@pytest.mark.timing
def test_a_profile_replaces_the_first_run_of_a_plugin():
    command = [guest(), 0, build("loop-guest.c", "clang", "-shared", "-fPIC")]
    how = {"input": ROUNDS, "stdin": None, "cwd": new_folder()}
    profile = record(*command, **how)
    done = run(PARSPAN, "loops", "--format", "csv", "--profile", profile, "--", *command, **how)
    row = next(csv.DictReader(done.stdout.splitlines()))
    assert (row["function"], row["verdict"]) == ("divide", "division")
    assert "twice" not in done.stderr and done.stderr.count(" 0 -1\n") == 1


@pytest.mark.timing
def test_a_plugin_that_starts_itself():
    plugin = build("loop-events.c", "gcc", "-shared", "-fPIC", "-DPLUGIN")
    result, _ = loops(build("loop-events.c", "gcc"), plugin)
    row = hottest(result, "divide")
    assert (row["verdict"], row["module"]) == ("division", str(plugin))


@pytest.mark.timing
def test_a_handler_that_jumps_out_of_the_loop():
    binary = build("loop-events.c", "gcc")
    result, messages = loops(binary, "jump")
    assert hottest(result, "divide")["verdict"] == "division"
    assert messages.count(run(binary, "jump").stdout) == 2


@pytest.mark.timing
def test_a_stripped_shared_library():
    library = build(KERNELS, "gcc", "-shared", "-fPIC", "-s", "-lm")
    binary = new_folder() / "program"
    run("gcc", library, "-o", binary)
    result, _ = loops(binary, 8, "division")
    row = result["loops"][0]
    assert (row["verdict"], row["module"], row["line"]) == ("division", str(library), None)
    assert row["function"].startswith("loop-kernels+0x")


def test_a_killed_program_is_not_run_again():
    done = run(PARSPAN, "loops", "--", guest(), -1, status=128 + 9, cwd=new_folder())
    assert "no loops are analysed" in done.stderr and "again to time" not in done.stderr


def test_a_failed_program_is_run_again_only_when_asked():
    here = new_folder()
    command = ["--", "sh", "-c", 'echo ran >> runs; exec "$0" 7', guest()]
    how = {"input": ROUNDS, "stdin": None, "status": 7, "cwd": here}
    message = run(PARSPAN, "loops", *command, **how).stderr
    assert (here / "runs").read_text() == "ran\n"
    assert "status 7, so it is not run again" in message and "--profile parspan.data`" in message
    assert "division" in run(PARSPAN, "loops", "--profile", "parspan.data", *command, **how).stdout


@pytest.mark.timing
def test_a_profile_of_another_program_changes_nothing():
    profile = record(build(KERNELS, "gcc", "-lm"), 3, "division")
    result, _ = loops(guest(), 0, options=["--profile", profile])
    assert "not loaded" in hottest(result, "division")["reason"]


def test_a_profile_without_samples_or_of_an_old_build():
    binary = new_folder() / "program"
    binary.write_bytes(build(KERNELS, "gcc", "-lm").read_bytes())
    binary.chmod(0o755)
    blind, old = record(binary, 0, "x", options=["--no-sample"]), record(binary, 3, "division")
    binary.write_bytes(guest().read_bytes())
    for profile, words in (blind, "no samples"), (old, "has changed"):
        assert words in run(PARSPAN, "loops", "--profile", profile, "--", binary, status=1).stderr


@pytest.mark.parametrize(
    "words", [[], ["--count", 0, "true"], ["--profile", "p", "--repeat", 2, "true"]]
)
def test_wrong_usage(words):
    assert run(PARSPAN, "loops", *words, status=2).stderr.startswith("parspan: ")


def test_it_is_no_rank_of_a_job():
    job = {"PMI_RANK": 0, "PMI_SIZE": 2}
    assert "mpirun" in run(PARSPAN, "loops", "true", env=job, status=2).stderr
