"""oneTBB's algorithms. Each program checks its own results."""

import pytest

import harness
from harness import MS, warns
from onetbb import CPUS, SYSTEM, assert_figures, both_versions, everywhere

SOURCE = "tbb-algorithms.cpp"
SPLIT = ("--split-reductions",)
# More than the machine has, and enough for a piece for each iteration.
MANY = max(64, 2 * CPUS)

# Work and span in milliseconds.
FIGURES = {
    "for_simple": (140, 40, "exact"),
    "for_nested": (180, 60, "exact"),
    "for_adds_to_group": (140, 60, "exact"),
    "for_throws": (40, 40, "exact"),
    "each_fed": (140, 80, "estimated"),
    "each_fed_list": (140, 80, "exact"),
    "each_list": (180, 60, "exact"),
    "deterministic": (160, 80, "exact"),
    "pipeline": (180, 120, "exact"),
    "pipeline_parallel_input": (180, 60, "exact"),
    "pipeline_few_tokens": (140, 80, "exact"),
    "pipeline_empty": (20, 20, "exact"),
    "pipeline_one_serial": (80, 80, "exact"),
    "pipeline_one_parallel": (80, 40, "exact"),
    "pipeline_null_items": (60, 60, "estimated"),
    "pipeline_throws": (60, 60, "exact"),
    "pipeline_nested": (240, 100, "exact"),
}


def modelling_many(setup, case):
    """The report and the output with --threads above the number of CPUs, and no more threads."""
    return setup.record(setup.build(SOURCE), case, options=("--threads", MANY))


def main_loop(result):
    return max((s for s in result["sites"] if s["kind"] == "loop"), key=lambda s: s["work_ns"])


@pytest.mark.timing
@everywhere
@pytest.mark.parametrize("case", FIGURES)
def test_algorithms(setup, case):
    work, span, basis = FIGURES[case]
    result = setup.profile(SOURCE, case)
    assert_figures(result, work, span)
    assert result["basis"] == basis


@pytest.mark.timing
@both_versions
@pytest.mark.parametrize("case", ["for_auto", "for_static", "for_affinity", "standard_for_each"])
def test_more_threads_refine_a_partitioner(setup, case):
    """Without RTTI its range cannot be read, so its pieces are all that there is to go by."""
    program = setup.build(SOURCE, "-fno-rtti")
    coarse, _ = setup._replace(threads=1).record(program, case)
    fine, _ = setup.record(program, case, options=("--threads", MANY, *SPLIT))
    assert fine["complete"] and fine["threads"] <= CPUS
    for result, threads in (coarse, "1 thread."), (fine, f"{MANY} threads."):
        assert main_loop(result)["basis"] == "as-scheduled"
        assert harness.is_near(main_loop(result)["work_ns"], 128)
        assert warns(result, f"its partitioner makes for {threads}")
    assert main_loop(fine)["span_ns"] < 12 * MS < main_loop(coarse)["span_ns"]


@pytest.mark.slow
def test_the_verdict_says_when_partitioning_caps_the_figure():
    assert "--threads" in SYSTEM.profile(SOURCE, "for_static", flags=["-fno-rtti"])["next_command"]


@both_versions
def test_user_code_sees_the_real_number_of_threads(setup):
    real = harness.run(setup.build(SOURCE), "concurrency", env=setup.environment).stdout
    _, output = modelling_many(setup, "concurrency")
    assert set(output.split()) == set(real.split()) and len(set(real.split())) == 1
    _, output = setup._replace(threads=1).record(setup.build(SOURCE), "concurrency")
    assert set(output.split()) == {"1"}


@pytest.mark.xfail(strict=True, reason="a body is copied just when its partitioner asks")
def test_a_copy_constructor_sees_the_real_number_of_threads():
    real = harness.run(SYSTEM.build(SOURCE), "concurrency_in_copy").stdout
    assert modelling_many(SYSTEM, "concurrency_in_copy")[1] == real


@both_versions
def test_more_threads_leave_a_deterministic_sum_alone(setup):
    real = harness.run(setup.build(SOURCE), "float_sum", env=setup.environment).stdout
    assert modelling_many(setup, "float_sum")[1] == real != ""


@pytest.mark.timing
@everywhere
def test_a_reduction_joins_only_where_work_was_stolen(setup):
    result = setup.profile(SOURCE, "reduce")
    assert 98 * MS < result["work_ns"] < 200 * MS and 38 * MS < result["span_ns"] < 100 * MS
    assert result["basis"] == "estimated" and warns(result, "--split-reductions")


@pytest.mark.timing
@everywhere
def test_a_split_reduction_makes_every_join(setup):
    result = setup.profile(SOURCE, "reduce", options=SPLIT)
    assert_figures(result, 160, 80)
    assert result["basis"] == "exact"


@everywhere
@pytest.mark.parametrize("options", [(), SPLIT], ids=["lazy", "split"])
@pytest.mark.parametrize("case, tasks", [("reduce_in_order", 3000), ("reduce_throws", 2)])
def test_reductions_keep_their_order_and_their_exceptions(setup, case, tasks, options):
    assert setup.profile(SOURCE, case, options=options)["tasks"] > tasks


@pytest.mark.timing
@both_versions
def test_scan(setup):
    lazy = setup._replace(threads=1).profile(SOURCE, "scan")
    assert harness.is_near(main_loop(lazy)["work_ns"], 160)
    assert lazy["basis"] != "exact" and warns(lazy, "--split-reductions")
    split = setup.profile(SOURCE, "scan", options=SPLIT)
    assert 280 * MS < split["work_ns"] < 380 * MS and 38 * MS < split["span_ns"] < 60 * MS
    assert split["basis"] == "lower-bound"


@pytest.mark.timing
@everywhere
@pytest.mark.parametrize("case", ["sort", "standard_sort"])
def test_no_sort_has_an_exact_span(setup, case):
    result = setup.profile(SOURCE, case)
    assert result["basis"] != "exact" and result["tasks"] > 4
    assert [s["function"] for s in result["sites"] if s["kind"] != "serial"] == [case]
