"""The cycles clock, from the recorder to `diff`, on a program that simulates its counter."""

import platform

import pytest

from harness import ask, assert_figures, build, record, report

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it simulates rdpmc")


@pytest.mark.timing
def test_times_stay_true_when_the_frequency_changes():
    command = ["env", "PARSPAN_CLOCK=cycles", build("turbo.c", "gcc")]
    base, new = (record(*command, 4, ghz, threads=1, options=["--no-sample"]) for ghz in (4, 1))
    result = report(new)
    assert result["clock"] == "cycles"
    assert_figures(result, 30 + 2 * 120, 30 + 120)
    assert result["work_cycles"] == pytest.approx(360e6, rel=0.1)
    assert result["span_cycles"] == pytest.approx(240e6, rel=0.1)
    [finding] = ask("diff", "--fail-over", "work=10%", base, new)["findings"]
    assert (finding["kind"], finding["cause"]) == ("task", "frequency")
