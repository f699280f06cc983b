"""What one run on few threads says of loops that a partitioner divides by the number of threads."""

import pytest

import harness
from onetbb import CPUS, SYSTEM, Setup, both_versions, built_with, setups

SOURCE = "tbb-ranges.cpp"
one_and_two = setups(Setup("g++", 1), SYSTEM, others=[built_with])

# What the loops gain on 64 cores.
GAINS = {
    "flat": 60,
    "few": 24,
    "eighty": 40,
    "coarse": 16,
    "static_flat": 60,
    "static_few": 24,
    "affinity": 60,
    "triangle": 60,
    "heavy_stretch": 60,
    "plane": 32,
    "cube": 24,
    "pointers": 24,
    "few_objects": 24,
    "many_objects": 60,
    "transform_and_reduce": 60,
    "reduce": 60,
    "nested": 32,
}

# The most that they can gain, where that cannot be estimated.
BOUNDS = {
    "two_huge": 6,
    "only_huge": 10,
    "polls": 8,
    "cancels": 2,
    "throws": 2,
    "own_range": 64,
    "scattered_items": 64,
    "many_nested": 64,
}


def forecast(setup, case, *flags):
    """The report, and the gain on 64 cores of all but the serial code."""
    program = setup.build(SOURCE, *flags)
    folder = harness.record(program, case, threads=setup.threads, env=setup.environment)
    result = harness.whole(harness.report(folder))
    speedup = harness.ask("predict", folder, "--cores", 64)["points"][0]["speedup"]
    serial = sum(row["work_ns"] for row in result["sites"] if row["kind"] == "serial")
    return result, (result["work_ns"] - serial) / (result["work_ns"] / speedup - serial)


def assert_estimate(setup, case, *flags):
    result, gain = forecast(setup, case, *flags)
    assert result["basis"] == "estimated" and not result["next_command"]
    assert 0.7 * GAINS[case] < gain < 1.1 * GAINS[case]


@pytest.mark.timing
@one_and_two
@pytest.mark.parametrize("case", GAINS)
def test_one_run_gives_the_gain(setup, case):
    assert_estimate(setup, case)


@pytest.mark.timing
@both_versions
@pytest.mark.parametrize("flag", ["-O0", "-s"])
@pytest.mark.parametrize("case", ["few", "coarse", "static_few", "few_objects", "reduce"])
def test_other_builds_give_the_same(setup, case, flag):
    assert_estimate(setup, case, flag)


@pytest.mark.timing
@one_and_two
@pytest.mark.parametrize("case", BOUNDS)
def test_what_cannot_be_estimated_is_marked_and_not_promised(setup, case):
    result, gain = forecast(setup, case)
    assert result["basis"] == "as-scheduled" and gain < 1.1 * BOUNDS[case]


@both_versions
def test_a_range_without_rtti_is_as_scheduled(setup):
    assert setup.profile(SOURCE, "few", flags=["-fno-rtti"])["basis"] == "as-scheduled"


@pytest.mark.skipif(CPUS < 2, reason="no arena is smaller than one CPU")
def test_a_small_arena_is_as_scheduled():
    assert SYSTEM.profile(SOURCE, "small_arena")["basis"] == "as-scheduled"


@pytest.mark.timing
@pytest.mark.skipif(CPUS < 2, reason="one thread has one share")
@both_versions
def test_a_static_triangle_gains_half(setup):
    result, gain = forecast(setup, "static_triangle")
    assert 20 < gain < 36 and harness.warns(result, "the slowest thread took")


@pytest.mark.timing
@pytest.mark.skipif(CPUS < 2, reason="one thread makes no join")
@both_versions
def test_costly_joins_limit_a_reduction(setup):
    assert 4 < forecast(setup, "costly_joins")[1] < 12


@pytest.mark.timing
@one_and_two
def test_a_sort_is_limited_by_its_first_splits(setup):
    result, gain = forecast(setup, "sort")
    assert result["basis"] == "estimated" and 5 < gain < 14
