"""oneTBB's flow graphs: messages are edges, nodes are sites, and limits bound the forecast."""

import pytest

import harness
import onetbb
import stored
from harness import warns
from onetbb import SYSTEM, Setup, both_versions, built_with, setups

SOURCE = "tbb-flow.cpp"
# Work, span, and the least time that the limits allow.
CASES = {
    "diamond": (140, 100, 0),
    "diamond_lightweight": (140, 100, 20),
    "serial_lightweight": (300, 10, 120),
    "unlimited_lightweight": (300, 10, 120),
    "input_lightweight": (120, 120, 60),
    "three_at_once": (300, 10, 40),
    "input": (180, 100, 0),
    "rejecting_node": (180, 100, 120),
    "input_rejected": (200, 86, 120),
    "multifunction": (240, 80, 120),
    "buffer": (240, 80, 120),
    "queue": (240, 80, 120),
    "sequencer": (160, 120, 0),
    "join_reserving": (100, 80, 0),
    "join_by_number": (240, 80, 0),
    "join_by_text": (240, 80, 0),
    "limiter": (300, 70, 60),
    "reset_after_throw": (80, 40, 60),
    "again": (200, 160, 0),
}


def record(setup, case, *options):
    return harness.record(
        setup.build(SOURCE), case, threads=setup.threads, options=options, env=setup.environment
    )


def node_at(result, tag):
    (row,) = [r for r in harness.rows_at(result["sites"], SOURCE, tag) if r["kind"] == "node"]
    return row


@pytest.mark.timing
@setups(Setup("g++", 1), Setup("g++", 8), others=[built_with])
@pytest.mark.parametrize("case", CASES)
def test_messages_are_edges(setup, case):
    work, span, limited = CASES[case]
    result = setup.profile(SOURCE, case)
    onetbb.assert_figures(result, work, span)
    assert harness.is_near(result["most_held_lock_ns"], limited)
    assert result["basis"] == ("estimated" if case == "join_reserving" else "exact")


@pytest.mark.timing
@both_versions
@pytest.mark.parametrize(
    "case, tag, time_ms, lifted_ms",
    [("serial_node", "store", 126, 10), ("limiter", "limited", 120, 70)],
)
def test_a_limit_bounds_the_forecast_until_it_is_lifted(setup, case, tag, time_ms, lifted_ms):
    folder = record(setup, case)
    result = harness.report(folder)
    forecast, line = result["forecast"], harness.line_of(SOURCE, tag)
    assert harness.is_near(forecast["one_core_ns"] / forecast["speedup"], time_ms)
    (finding,) = [f for f in result["findings"] if f["property"] == "serial-node"]
    assert finding["line"] == line
    lifted = harness.ask("whatif", folder, "--unshare", f"{SOURCE}:{line}")
    assert harness.is_near(lifted["points"][-1]["after_ns"], lifted_ms)


@setups(SYSTEM, others=[built_with])
@pytest.mark.parametrize(
    "case, tag, count",
    [("serial_node", "pack", 30), ("serial_node", "store", 30), ("input", "read", 4)],
)
def test_a_node_is_a_row_at_its_line(setup, case, tag, count):
    assert node_at(setup.profile(SOURCE, case), tag)["count"] == count


@pytest.mark.timing
def test_a_fix_covers_only_its_own_nodes_lambda():
    folder = record(SYSTEM, "lambdas")
    line = harness.line_of(SOURCE, "longer")
    text = harness.run(harness.PARSPAN, "report", folder).stdout
    assert f"--parallelize self:{SOURCE}:{line}=" in text and "--parallelize lambdas" not in text


@setups(Setup("g++", 1), Setup("g++", 8))
def test_tokens_through_a_reserving_join_are_estimated(setup):
    result = setup.profile(SOURCE, "tokens")
    assert result["basis"] == "estimated"
    assert not any("tbb::" in (row["function"] or "") for row in result["sites"])


def test_a_node_without_a_body_has_a_row():
    assert node_at(SYSTEM.profile(SOURCE, "sequencer"), "order")["count"] >= 1


@pytest.mark.timing
def test_puts_that_leave_no_trace_keep_the_limit_and_are_marked():
    result = Setup("g++", 1).profile(SOURCE, "fed_directly")
    assert harness.is_near(result["most_held_lock_ns"], 100)
    assert result["basis"] == "estimated" and warns(result, "try_put()")


@pytest.mark.timing
def test_unseen_puts_between_nodes_never_give_an_exact_span_that_is_wrong():
    result = Setup("g++", 1).profile(SOURCE, "hidden_puts")
    assert harness.is_near(result["work_ns"], 180)
    assert result["basis"] == "lower-bound" or harness.is_near(result["span_ns"], 100)


@both_versions
@pytest.mark.parametrize("case", ["unknown_node", "async"])
def test_a_node_that_is_not_followed_gives_a_lower_bound(setup, case):
    result = setup.profile(SOURCE, case)
    assert result["basis"] == "lower-bound" and warns(result, "flow graph")


@setups(others=[built_with])
@pytest.mark.parametrize(
    "case, words",
    [("ordered", "predecessor"), ("tracked", "flow graph"), ("tracked_in_busy_node", "flow graph")],
)
def test_the_previews_give_a_lower_bound(setup, case, words):
    result = setup.profile("tbb-previews.cpp", case)
    assert result["basis"] == "lower-bound" and warns(result, words)


def test_the_recorder_takes_no_chunk_while_a_node_may_be_locked():
    (part,) = record(Setup("g++", 1), "many_messages", "--max-size", "16M").glob("*.part")
    firsts = [next(tag for tag, _ in c if tag < 0xC0) for c in stored.chunks(part, of_threads=True)]
    assert len(firsts) > 20 and not {stored.FOLLOW, stored.PASS} & set(firsts)


def test_a_folded_nodes_limit_shrinks_with_its_work():
    folder = record(Setup("g++", 1), "many_messages", "--max-size", "1M")
    result = harness.report(folder)
    assert result["folded"] and result["complete"]
    (node,) = [row for row in result["sites"] if row["count"] == 20000]
    changed = harness.ask("whatif", folder, "--speedup", f"{SOURCE}:{node['line']}=100")
    assert changed["points"][-1]["after_ns"] < result["work_ns"] - node["work_ns"] / 2
