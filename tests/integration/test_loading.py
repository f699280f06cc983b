"""However the OpenMP code reaches a process, it is observed, or the report says that it was not."""

import ctypes.util
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from harness import (
    PARSPAN, PREFIX, PROGRAMS, assert_figures, build, is_near, new_folder, profile, report, rows_at,
    run, tool_library, usual_runtime, warns,
)

compilers = pytest.mark.parametrize("compiler", ["clang", "gcc"])


def plugin(compiler, *flags):
    return build("plugin.c", compiler, "-shared", "-fPIC", *flags)


def program(compiler, *flags):
    return build("plugin.c", compiler, "-DWITH_MAIN", *flags)


def host(*flags):
    return build("plugin_host.c", "gcc", "-fno-openmp", *flags)


def by_script(*command):
    return ["sh", "-c", '"$@" && true', "sh", *command]


def observe(*command, output="4\n", parspan=PARSPAN, **how):
    folder = new_folder() / "profile"
    done = run(parspan, "record", "-o", folder, "--threads", 2, "--", *command, **how)
    assert (done.stdout, done.stderr) == (output, "")
    return report(folder)


def assert_tasks(result, calls=1):
    sites = rows_at(result["sites"], "plugin.c", "task")
    assert result["complete"], result["warnings"]
    assert result["tasks"] == sum(site["count"] for site in sites) == 4 * calls
    assert is_near(sum(site["work_ns"] for site in sites), 120 * calls)
    assert is_near(sum(site["critical_ns"] for site in sites), 30 * calls)


def bundle_libgomp(name, *flags):
    """Builds plugin.c with DT_RPATH to its own libgomp, which takes a name of the same length."""
    folder = new_folder()
    original = Path(run("gcc", "-print-file-name=libgomp.so.1").stdout.strip())
    binary = Path(shutil.copy(
        build("plugin.c", "gcc", "-Wl,--disable-new-dtags,-rpath,$ORIGIN", *flags), folder))
    for source, copy in [(original, folder / name), (binary, binary)]:
        copy.write_bytes(source.read_bytes().replace(b"libgomp.so.1\0", name.encode() + b"\0"))
    return binary


def install_at(name):
    prefix = new_folder() / name
    libraries = next(PREFIX.rglob("libparspan-ompt.so")).parent
    shutil.copytree(libraries, prefix / libraries.relative_to(PREFIX))
    (prefix / "bin").mkdir()
    return Path(shutil.copy(PARSPAN, prefix / "bin"))


@pytest.mark.timing
@compilers
def test_program_runs_on_its_own_runtime(compiler):
    result = observe(program(compiler))
    assert_figures(result, 120, 30)
    (runtime,) = result["runtimes"]
    assert runtime["observed"] and not runtime["swapped"]
    assert ("libgomp" in runtime["path"]) == (compiler == "gcc")


@pytest.mark.timing
@compilers
def test_program_started_by_a_script(compiler):
    result = observe(*by_script(program(compiler)))
    assert_tasks(result)
    assert len(result["processes"]) == 1


@pytest.mark.timing
def test_several_processes():
    script = f"'{program('gcc')}' & '{program('clang')}' & '{host()}' \"$0\" \"$0\"; wait"
    result = observe("sh", "-c", script, plugin("gcc"), output="4\n" * 4)
    assert_tasks(result, calls=2)
    assert warns(result, "3 processes")
    for process, calls in zip(result["processes"], [2, 1, 1], strict=True):
        assert_figures(process, 120 * calls, 30 * calls)


@pytest.mark.timing
@compilers
def test_plugin(compiler):
    assert_tasks(observe(host(), plugin(compiler)))


@pytest.mark.timing
@pytest.mark.parametrize("order", [["clang", "gcc"], ["gcc", "clang"]], ids=" then ".join)
def test_plugins_of_both_compilers(order):
    assert_tasks(observe(host(), *map(plugin, order), output="4\n4\n"), calls=2)


@pytest.mark.timing
def test_gcc_plugin_in_a_host_that_has_libomp():
    both = build("plugin_host.c", "clang", "-Wl,--no-as-needed")
    assert_tasks(observe(both, plugin("gcc")))


@pytest.mark.timing
def test_plugins_that_are_unloaded():
    plugins = [plugin("gcc"), plugin("clang"), plugin("gcc")]
    assert_tasks(observe(host("-DUNLOAD"), *plugins, output="4\n" * 3), calls=3)


@pytest.mark.timing
@compilers
def test_region_in_a_plugins_constructor(compiler):
    assert_tasks(observe(host(), plugin(compiler, "-DIN_CONSTRUCTOR")), calls=2)


@pytest.mark.timing
@compilers
def test_region_in_a_linked_librarys_constructor(compiler):
    linked = host("-Wl,--no-as-needed", plugin(compiler, "-DIN_CONSTRUCTOR"))
    assert_tasks(observe(linked, output=""))


@pytest.mark.timing
@compilers
def test_python_extension(compiler):
    code = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).plugin_run())"
    assert_tasks(observe(sys.executable, "-c", code, plugin(compiler)))


@pytest.mark.timing
@pytest.mark.parametrize("name", ["libgomp.so.1", "libgomp-a.so"])
def test_bundled_libgomp(name):
    assert_tasks(observe(bundle_libgomp(name, "-DWITH_MAIN")))
    assert_tasks(observe(host(), bundle_libgomp(name, "-shared", "-fPIC")))


def bundled_plugin(name):
    return bundle_libgomp(name, "-shared", "-fPIC", "-DCOUNTS_THREADS")


@pytest.mark.timing
@pytest.mark.parametrize("flags", [(), ("-DUNLOAD",)], ids=["loaded", "unloaded"])
def test_two_copies_of_libgomp(flags):
    first, second = bundled_plugin("libgomp-a.so"), bundled_plugin("libgomp-b.so")
    result = observe(host(*flags), first, second, first, output="4\n" * 3)
    assert_tasks(result, calls=3)
    assert [runtime["observed"] for runtime in result["runtimes"]] == [True, True]


@pytest.mark.timing
def test_plugin_keeps_its_libgomp_when_another_becomes_global():
    code = """import ctypes, sys
first = ctypes.CDLL(sys.argv[1])
second = ctypes.CDLL(sys.argv[2], ctypes.RTLD_GLOBAL)
third = ctypes.CDLL(sys.argv[3])
print(second.plugin_run(), first.plugin_run(), third.plugin_run())"""
    plugins = [bundled_plugin(f"libgomp-{letter}.so") for letter in "abc"]
    assert_tasks(observe(sys.executable, "-c", code, *plugins, output="4 4 4\n"), calls=3)


@pytest.mark.timing
def test_worker_meets_a_new_library_while_a_constructor_holds_the_loader():
    library = plugin("gcc", "-DIS_LIBRARY")
    caller = plugin("gcc", "-DIN_CONSTRUCTOR", "-DCALLS_LIBRARY", library)
    assert_tasks(observe(host(), caller), calls=2)


def test_plugin_that_passes_the_wrappers_by_is_named():
    code = "import ctypes, os, sys; print(ctypes.CDLL(sys.argv[1], os.RTLD_DEEPBIND).plugin_run())"
    result = observe(sys.executable, "-c", code, plugin("gcc"))
    assert not result["complete"] and warns(result, "RTLD_DEEPBIND")


def with_storage(size):
    library = build("plugin_tls.c", "gcc", "-shared", "-fPIC", "-fno-openmp", f"-DBYTES={size}")
    return "-Wl,--no-as-needed", library


@pytest.mark.timing
def test_large_initial_exec_storage():
    assert_tasks(observe(program("gcc", *with_storage(65536))))
    assert_tasks(observe(host(*with_storage(65536)), plugin("gcc")))
    assert_tasks(observe(*by_script(program("gcc", *with_storage(65536)))))


@pytest.mark.timing
def test_users_own_preload_is_kept():
    jemalloc = ctypes.util.find_library("jemalloc")
    library = jemalloc or build("plugin_tls.c", "gcc", "-shared", "-fPIC")
    script = ["sh", "-c", f"grep -q {Path(library).name} /proc/self/maps && \"$0\""]
    assert_tasks(observe(*script, program("gcc"), env={"LD_PRELOAD": library}))


def test_offloaded_region_is_named():
    triple = run("clang", "-dumpmachine").stdout.strip()
    binary = new_folder() / "target"
    flags = ["-O2", "-fopenmp", f"-fopenmp-targets={triple}", "-o", binary]
    libraries = Path(run("clang", "-print-resource-dir").stdout.strip()).parent.parent
    env = {"LD_LIBRARY_PATH": libraries, "LIBRARY_PATH": libraries}
    if run("clang", *flags, PROGRAMS / "behaviour_target.c", env=env, status=None).returncode:
        pytest.skip("this clang cannot offload to the host")
    assert warns(observe(binary, output="42\n", env=env), "target regions are not measured")


def test_chosen_runtime_is_the_one_that_runs():
    chosen = shutil.copy(usual_runtime(), new_folder())
    result = profile(program("clang"), options=["--runtime", chosen])
    assert [os.path.samefile(runtime["path"], chosen) for runtime in result["runtimes"]] == [True]


@pytest.mark.parametrize("start", [lambda *command: command, by_script], ids=["itself", "script"])
def test_chosen_runtime_has_no_effect_on_libgomp(start):
    folder = new_folder()
    done = run(PARSPAN, "record", "-o", folder, "--runtime", usual_runtime(), "--",
               *start(program("gcc")))
    assert done.stdout == "4\n" and done.stderr.count("--runtime has no effect") == 1
    assert ["libgomp" in runtime["path"] for runtime in report(folder)["runtimes"]] == [True]


@pytest.mark.timing
@compilers
def test_preloading_records_without_the_launcher(compiler):
    folder = new_folder() / "profile"
    run(program(compiler), env={"LD_PRELOAD": tool_library(), "PARSPAN_OUTPUT": folder})
    assert_tasks(report(folder))


def test_tool_variable_alone_is_explained_for_libgomp():
    folder = new_folder() / "profile"
    env = {"OMP_TOOL_LIBRARIES": tool_library(), "PARSPAN_OUTPUT": folder}
    run(program("gcc"), env=env)
    refusal = run(PARSPAN, "report", folder, status=1).stderr
    run(host(), plugin("clang"), plugin("gcc"), env=env)
    (warning,) = [text for text in report(folder)["warnings"] if "libgomp.so" in text]
    for text in refusal, warning:
        assert "OMP_TOOL_LIBRARIES" in text and "LD_PRELOAD" in text


@pytest.mark.timing
@pytest.mark.parametrize("name", ["moved", "with space"])
def test_moved_installation(name):
    moved = install_at(name)
    link = new_folder() / "parspan"
    link.symlink_to(moved)
    assert_tasks(observe(*by_script(program("gcc")), parspan=link))
    maps = run(link, "record", "-o", new_folder(), "cat", "/proc/self/maps", status=None).stdout
    loaded = [line for line in maps.splitlines() if "libparspan" in line]
    assert loaded and all(str(moved.parent.parent) in line for line in loaded)


def test_installation_without_its_libraries():
    moved = install_at("broken")
    next(moved.parent.parent.rglob("libparspan-ompt.so")).unlink()
    assert "is missing" in run(moved, "record", "--", program("clang"), status=1).stderr
    checks = json.loads(run(moved, "doctor", "--format", "json", status=1).stdout)["checks"]
    assert [check["name"] for check in checks if check["status"] == "broken"] == ["tool library"]
