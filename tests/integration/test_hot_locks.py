"""Locks that are taken so often that only a sample of their holds is timed."""

import json

import pytest

from harness import build, profile, record, report

pytestmark = [pytest.mark.timing, pytest.mark.parametrize("compiler", ["gcc", "clang"])]

SOURCE = "hot-locks.c"
HOLDS = 200000


def held_share(result):
    return sum(lock["held_ns"] for lock in result["locks"]) / result["work_ns"]


@pytest.mark.parametrize("kind", ["mutex", "lock", "nest", "critical"])
def test_counts_are_exact_and_times_are_near(compiler, kind):
    folder = record(build(SOURCE, compiler), kind, "one", threads=1)
    result = report(folder)
    assert sum(lock["count"] for lock in result["locks"]) == HOLDS
    assert 0.4 < held_share(result) < 0.6
    assert 0.4 < result["most_held_lock_ns"] / result["work_ns"] < 0.6
    assert sum(part.stat().st_size for part in folder.glob("*.part")) < 7 * HOLDS
    assert "libparspan" not in json.dumps(result)


def test_one_long_hold_among_short_ones(compiler):
    assert 0.68 < held_share(profile(build(SOURCE, compiler), "mutex", "once", threads=1)) < 0.82


def test_bound_follows_the_number_of_locks(compiler):
    four, many = (profile(build(SOURCE, compiler), "lock", n, threads=1) for n in ("four", "many"))
    assert four["most_held_lock_ns"] == pytest.approx(four["work_ns"] / 8, rel=0.3)
    assert many["most_held_lock_ns"] < many["work_ns"] / 1000 and held_share(many) > 0.35


@pytest.mark.parametrize("kind", ["mutex", "critical"])
def test_contention_is_found(compiler, kind):
    result = profile(build(SOURCE, compiler), kind, "once", threads=2)
    assert sum(lock["count"] for lock in result["locks"]) == HOLDS
    assert result["lock_wait_ns"] > result["work_ns"] / 4 and result["speedup_ceiling"] < 2
