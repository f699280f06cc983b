"""What a team divides without calling the runtime is found from its machine code and samples."""

import shutil

import pytest

import harness
from openmp import NEW_GCC, row_at

SOURCE = "static-loops.c"
# Iterations over all instances.
LOOPS = {
    "few": 24, "constant": 25, "steps": 4000, "downwards": 30, "collapsed": 42, "chunked": 120,
    "cases": 36, "first": 20, "second": 60, "orphaned": 28, "after_single": 32, "inner_region": 26,
}
BY_HAND = ["by_hand", "by_turns", "in_callee"]
OTHERS = ["two_in_a_row", "fill", "master", "last_thread", "repeated", "queue", "from_table"]
BUILDS = [("gcc", "-O2"), ("clang", "-O2"), ("gcc", "-O0"), ("gcc", "-O1"), ("gcc", "-Os"),
          ("gcc", "-O3 -fno-plt"), ("gcc", "-O2 -no-pie -fno-pie"), (NEW_GCC, "-O2 -w")]
# Which legs get samples depends on their lengths.
pytestmark = pytest.mark.timing


def everything(compiler, flags, **how):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    binary = harness.build(SOURCE, compiler, *flags.split())
    return harness.whole(harness.profile(binary, *LOOPS, *BY_HAND, *OTHERS, **how))


def loop_at(result, tag, source=SOURCE):
    return row_at(result["sites"], source, tag, "loop")


def check_counts(result, unknown=()):
    got = {tag: loop_at(result, tag)["iterations"] for tag in LOOPS}
    assert got == LOOPS | {tag: None for tag in unknown}
    assert {loop_at(result, tag)["basis"] for tag in LOOPS} == {"estimated"}


@pytest.mark.parametrize("compiler, flags", BUILDS)
def test_each_kind_of_code_is_told_apart(compiler, flags):
    result = everything(compiler, flags)
    check_counts(result, ["chunked"] if flags == "-O0" else [])
    check_partitions_by_hand_and_copies(result)
    check_the_rest_of_a_region(result)


@pytest.mark.parametrize("how", [{"threads": 1}, {"options": ("--sampler", "timer")}], ids=str)
def test_one_thread_or_the_timer_will_do(how):
    check_counts(everything("gcc", "-O2", **how))


def test_a_loop_whose_test_has_a_neighbours_line():
    result = harness.whole(harness.profile(harness.build(SOURCE, "gcc", "-O2"), "test_at_top"))
    assert loop_at(result, "test_at_top")["basis"] == "estimated"


def check_partitions_by_hand_and_copies(result):
    rows = [loop_at(result, tag) for tag in [*BY_HAND, "fill"]]
    assert [row["basis"] for row in rows] == ["estimated"] * len(rows)
    assert all(8 < row["parallelism"] < 56 for row in rows[:-1]), rows


def check_the_rest_of_a_region(result):
    for tag in "master", "last_thread":
        assert row_at(result["sites"], SOURCE, tag, "masked")["parallelism"] == 1
    for tag in "queue", "from_table":
        assert row_at(result["sites"], SOURCE, tag)["basis"] == "as-scheduled"
    repeats = [row["line"] for row in result["findings"] if row["property"] == "repeated-work"]
    assert repeats == [harness.line_of(SOURCE, "repeated")]


@pytest.mark.parametrize("threads", [1, 2])
def test_repeated_work_gains_nothing(threads):
    result = harness.profile(harness.build(SOURCE, "gcc"), "repeated", threads=threads)
    assert result["forecast"]["speedup"] < 1.1
    assert "repeats" in result["verdict"] and "--threads 64" not in str(result)


def test_more_threads_are_advised_only_for_unknown_code_that_does_not_spin():
    binary = harness.build(SOURCE, "gcc")
    assert "--threads 64" in str(harness.profile(binary, "queue"))
    spinning = harness.profile(binary, "queue", "spins")
    assert "--threads 64" not in str(spinning) and spinning["basis"] == "lower-bound"
    assert harness.warns(spinning, f"{SOURCE}:{harness.line_of(SOURCE, 'spins')}")


def test_a_stripped_plug_in_is_read_too():
    library = harness.build(SOURCE, "gcc", "-O3", "-s", "-shared", "-fPIC", "-Dmain=run")
    script = ("import ctypes, sys; "
              "ctypes.CDLL(sys.argv[1]).run(2, (ctypes.c_char_p * 2)(b'', b'steps'))")
    result = harness.profile("/usr/bin/python3", "-c", script, library)
    assert [row["iterations"] for row in result["sites"] if row["kind"] == "loop"] == [4000]


@pytest.mark.parametrize("flags, n_loops", [("-O0", 1), ("-O2 -fno-inline", 2)])
def test_fortran(flags, n_loops):
    """Unoptimised, the partition by hand is not understood, and so must not be called repeated."""
    source = "static-loops.f90"
    result = harness.profile(harness.build(source, "gfortran", *flags.split()))
    loops = [row for row in result["sites"] if row["kind"] == "loop"]
    assert loop_at(result, "rows", source)["iterations"] == 46
    assert row_at(result["sites"], source, "master", "masked")["count"] == 1
    assert [row["basis"] for row in loops] == ["estimated"] * n_loops
    assert "repeated-work" not in [row["property"] for row in result["findings"]]


def test_a_folded_profile_keeps_its_loops():
    binary = harness.build(SOURCE, "gcc")
    options = ("--max-size", "1M")
    result = harness.profile(binary, "few", "many_regions", "constant", options=options)
    assert result["folded"]
    assert [loop_at(result, tag)["iterations"] for tag in ("few", "constant")] == [24, 25]


def test_a_large_frame_still_gives_its_count():
    result = harness.profile(harness.build(SOURCE, "gcc"), "large_frame")
    assert loop_at(result, "large_frame")["iterations"] == 22


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("case, gain", [
    ("flat", 64), ("few", 24), ("steps", 40), ("triangle", 32.3), ("two_huge", 3.9),
    ("master", 3.8),
])
def test_the_forecast_follows_the_iterations(compiler, case, gain):
    result = harness.profile(harness.build(SOURCE, compiler), case)
    serial = sum(row["work_ns"] for row in result["sites"] if row["kind"] == "serial")
    want = result["work_ns"] / (serial + (result["work_ns"] - serial) / gain)
    assert 0.7 * want < result["forecast"]["speedup"] < 1.2 * want
    assert ("are unequal" in result["verdict"]) == (case in ("triangle", "two_huge"))


def test_few_iterations_on_many_threads_are_dealt_anew_for_two_cores():
    folder = harness.record(harness.build(SOURCE, "gcc"), "few", threads=64)
    assert harness.ask("predict", folder, "--cores", 2)["points"][0]["speedup"] > 1.7
