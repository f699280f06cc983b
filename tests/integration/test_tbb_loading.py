"""oneTBB in unusual company, and libraries that the shim does not know."""

import functools

import pytest

import harness
from harness import PARSPAN, warns
from onetbb import SYSTEM, Setup, assert_figures, both_versions
from openmp import row_at

SOURCE = "tbb-loading.cpp"
SHIM = next(harness.PREFIX.rglob("libparspan-tbb.so"))


def compile_c(text, name, *flags):
    output = harness.new_folder() / name
    output.with_name("mock.c").write_text(text)
    harness.run("gcc", output.with_name("mock.c"), "-o", output, *flags)
    return output


@functools.cache
def plugin(setup):
    return setup.build(SOURCE, "-shared", "-fPIC")


def refusal(program):
    done = harness.run(PARSPAN, "record", "-o", harness.new_folder() / "p", program, status=None)
    assert done.returncode != 0
    return " ".join(done.stderr.split())


@pytest.mark.timing
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_openmp_and_onetbb_give_one_tree(compiler):
    result = Setup(compiler, 2).profile(SOURCE, "with_openmp", flags=("-fopenmp",))
    loops = row_at(result["sites"], SOURCE, "loop")
    assert (loops["count"], len(result["runtimes"])) == (2, 2)
    assert row_at(result["sites"], SOURCE, "outer", "parallel")["work_ns"] >= loops["work_ns"]
    assert harness.is_near(row_at(result["sites"], SOURCE, "inner", "loop")["work_ns"], 60)
    assert 178 < result["work_ns"] / harness.MS and 38 < result["span_ns"] / harness.MS < 79


@pytest.mark.timing
@both_versions
def test_plugin_that_is_loaded_twice(setup):
    host = harness.build("plugin_host.c", "gcc", "-fno-openmp", "-DUNLOAD")
    result, output = setup.record(host, plugin(setup), plugin(setup))
    assert result["complete"] and result["basis"] == "exact" and output == "42\n42\n"
    assert_figures(result, 160, 40)
    assert row_at(result["sites"], SOURCE, "task")["count"] == 2


@pytest.mark.timing
def test_static_constructor_and_destructor():
    result, output = SYSTEM.record(SYSTEM.build(SOURCE), "nothing", env={"AT_BOTH_ENDS": 1})
    assert result["complete"] and output == "42\nnothing\n42\n"
    assert_figures(result, 160, 40)


@pytest.mark.timing
def test_destructor_of_a_plugin_that_stays_loaded():
    host = harness.build("plugin_host.c", "gcc", "-fno-openmp")
    result, output = SYSTEM.record(host, plugin(SYSTEM), env={"AT_BOTH_ENDS": 1})
    assert result["complete"] and output == "42\n42\n42\n"
    assert_figures(result, 240, 60)


@pytest.mark.timing
def test_preloaded_by_hand():
    folder = harness.new_folder() / "profile"
    env = {"LD_PRELOAD": SHIM, "PARSPAN_OUTPUT": folder}
    assert harness.run(SYSTEM.build(SOURCE), "plain", env=env).stdout == "42\n"
    result = harness.report(folder)
    assert result["complete"] and row_at(result["sites"], SOURCE, "task")["count"] == 1
    assert_figures(result, 80, 20)


def test_a_program_without_onetbb_is_unaffected():
    folder = harness.new_folder()
    env = {"LD_PRELOAD": SHIM, "PARSPAN_OUTPUT": folder / "profile", "PARSPAN_THREADS": 1}
    done = harness.run("nproc", env=env)
    assert (done.stdout, done.stderr) == (harness.run("nproc").stdout, "")
    assert not list(folder.iterdir())


@pytest.mark.timing
def test_exit_inside_a_task():
    result, _ = SYSTEM.record(SYSTEM.build(SOURCE), "exit_in_task", status=3)
    assert_figures(result, 20, 20)


def test_a_worker_that_the_kernel_holds_at_exit_ends_its_task():
    result, _ = Setup("g++", 3).record(SYSTEM.build(SOURCE), "held_at_exit")
    assert result["complete"] and result["tasks"] == 1


def test_fork():
    launch = (PARSPAN, "record", "-o", harness.new_folder() / "profile", "--threads", 1)
    assert harness.run(*launch, SYSTEM.build(SOURCE), "forked").stdout == "42\n42\n"


@pytest.mark.timing
def test_waiting_for_a_queue_is_not_work():
    result = SYSTEM.profile(SOURCE, "queue")
    assert harness.is_near(result["work_ns"], 100) and result["basis"] == "lower-bound"


@pytest.mark.timing
def test_a_task_that_is_not_recognised_runs_unharmed():
    result, output = SYSTEM.record(SYSTEM.build(SOURCE), "foreign_task")
    assert output == "7\n" and result["basis"] != "exact" and warns(result, "not recognised")


@pytest.mark.timing
@pytest.mark.parametrize("case, work, span", [("deterministic", 160, 80), ("each_list", 180, 60)])
def test_stripped_and_without_rtti(case, work, span):
    result = SYSTEM.profile("tbb-algorithms.cpp", case, flags=("-fno-rtti", "-s", "-g0", "-O1"))
    assert_figures(result, work, span)
    assert result["basis"] == "exact"


@pytest.mark.slow
def test_a_deterministic_sum_is_left_alone_without_rtti():
    program = SYSTEM.build("tbb-algorithms.cpp", "-fno-rtti", "-s", "-g0", "-O1")
    _, output = SYSTEM.record(program, "float_sum", options=("--threads", 1024))
    assert output == harness.run(program, "float_sum").stdout


def test_an_unknown_version_runs_unmeasured():
    """The mock passes every other call on to the real library, which it depends on."""
    text = "int TBB_runtime_interface_version(void) { return 13000; }"
    flags = ("-shared", "-fPIC", "-Wl,-soname,libtbb.so.13,--no-as-needed", "-ltbb")
    mock = compile_c(text, "libtbb.so.13", *flags)
    text = "int plugin_run(void);\nint main(void) { return plugin_run(); }"
    libraries = ("-Wl,--no-as-needed", mock, plugin(SYSTEM), f"-Wl,-rpath,{mock.parent}")
    result, _ = SYSTEM.record(compile_c(text, "host", *libraries), status=42)
    assert not result["complete"] and result["tasks"] == 0
    assert warns(result, "libtbb.so.13 is not a version of oneTBB")


def test_static_tbb_is_refused():
    text = '#include <stdio.h>\nint main(void) { puts("TBB: INTERFACE VERSION"); }'
    assert "TBB runtime is linked statically" in refusal(compile_c(text, "static"))


def test_the_old_tbb_is_refused():
    flags = ("-shared", "-fPIC", "-Wl,-soname,libtbb.so.2")
    old = compile_c("int old(void) { return 0; }", "libtbb.so.2", *flags)
    text = "int old(void);\nint main(void) { return old(); }"
    program = compile_c(text, "old", old, f"-Wl,-rpath,{old.parent}")
    assert "libtbb.so.2, the TBB from before oneTBB" in refusal(program)
