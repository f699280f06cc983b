"""The builds for other systems, each made by its documented command.

Each is a whole build, so it runs only if PARSPAN_TEST_PORTS names it: oldest, archive, conda or
aarch64, with commas between them.
"""

import functools
import json
import os
import re
import shutil
import tarfile

import pytest
from harness import MS, PARSPAN, PROGRAMS, SCRATCH, build, new_folder, rows_at, run, whole

ROOT = PROGRAMS.parent.parent
SOURCE = PROGRAMS / "portable.c"
NOBODY = "65534:65534"
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to change user and root")


def port(name):
    is_wanted = name in os.environ.get("PARSPAN_TEST_PORTS", "").split(",")
    return pytest.mark.skipif(not is_wanted, reason=f"PARSPAN_TEST_PORTS does not name {name}")


@functools.cache
def make(*command):
    return run(*command, cwd=ROOT, timeout=3600).stdout.strip()


def compile_with(compiler):
    binary = new_folder() / "portable"
    run(compiler, "-O2", "-g", "-fopenmp", "-pthread", SOURCE, "-ldl", "-o", binary)
    return binary


def assert_profiles(parspan, program, *options, **how):
    """Only from below, since emulation and a busy machine add to the times."""
    command = ["run", "-o", "profile", "--threads", 2, "--format", "json", *options, "--"]
    how = {"cwd": new_folder()} | how
    result = whole(json.loads(run(*parspan, *command, *program, **how).stdout))
    (task,) = rows_at(result["sites"], SOURCE.name, "task")
    assert task["count"] == 4 and task["work_ns"] > 110 * MS and result["work_ns"] > 180 * MS
    assert result["span_ns"] < result["work_ns"] - 100 * MS
    assert rows_at(result["locks"], SOURCE.name, "lock") and result["functions"]


def limits_of(*parspan):
    checks = json.loads(run(*parspan, "doctor", "--format", "json").stdout)["checks"]
    return {check["name"] for check in checks if check["status"] != "ok"}


def old_system(tools, *shared, libraries=()):
    """A command that runs another as nobody, in a root that has only glibc 2.28, a program with
    its runtime, the shared folders and these libraries."""
    root = new_folder()
    root.chmod(0o777)
    shutil.copytree(tools / "x86_64-conda-linux-gnu/sysroot/lib64", root / "lib64", symlinks=True)
    assert (root / "lib64/libc.so.6").resolve().name == "libc-2.28.so"
    for name in ["libgomp.so.1", "libgcc_s.so.1", *libraries]:
        shutil.copy(tools / "lib" / name, root / "lib64")
    shutil.copy(compile_with(tools / "bin/x86_64-conda-linux-gnu-gcc"), root)
    mounts = [f'mkdir -p "{root}{path}" && mount --rbind "{path}" "{root}{path}"'
              for path in ["/dev", "/proc", "/sys", *shared]]
    script = " && ".join(["umask 022", *mounts, 'exec "$@"'])
    private = ["unshare", "--mount", "--propagation", "private"]
    if run(*private, "true", status=None).returncode:
        pytest.skip("needs a mount namespace")
    return [*private, "sh", "-c", script, "sh", "chroot", f"--userspec={NOBODY}", root]


def test_the_usual_build():
    assert_profiles([PARSPAN], [build(SOURCE.name, "gcc")])


def test_the_recipe_has_the_projects_version():
    version = run(PARSPAN, "--version").stdout.split()[1]
    assert f"  version: {version}\n" in (ROOT / ".packaging/conda/recipe.yaml").read_text()


def oldest(name):
    make(".ci/oldest")
    return ROOT / "build/oldest" / name


@port("oldest")
@needs_root
@pytest.mark.parametrize("sampler", ["auto", "timer"])
def test_the_oldest_build_on_its_glibc(sampler):
    tools = oldest("tools")
    debians = ["libZydis.so.4.0", "libpfm.so.4"]
    inside = old_system(tools, tools, oldest("whole"), libraries=debians)
    assert_profiles([*inside, oldest("whole/bin/parspan")], ["/portable"], "--sampler", sampler)


@port("oldest")
def test_a_build_without_zydis_and_libpfm_says_what_it_lacks():
    parspan, program = oldest("least/bin/parspan"), build(SOURCE.name, "gcc")
    assert_profiles([parspan], [program], "--events", "page-faults")
    lacking = limits_of(parspan) - limits_of(oldest("whole/bin/parspan"))
    assert lacking == {"machine code", "event names"}
    assert "Zydis 4" in run(parspan, "loops", "--", program, status=1).stderr
    refusal = run(parspan, "record", "--events", "l1d:replacement", "--", program, status=2)
    assert "built without" in " ".join(refusal.stderr.split())


@functools.cache
def unpacked():
    folder = new_folder() / "another place"
    with tarfile.open(make(".packaging/archive")) as archive:
        archive.extractall(folder)
    (prefix,) = folder.iterdir()
    return prefix


@port("archive")
@needs_root
def test_the_archive_needs_only_glibc():
    prefix = unpacked()
    inside = old_system(ROOT / "build/archive/tools", prefix)
    parspan = [*inside, prefix / "bin/parspan"]
    assert_profiles(parspan, ["/portable"])
    assert not limits_of(*parspan) & {"tool library", "machine code", "event names"}
    fit = ["model", "-o", "fit", "--param", "n=1,2,3,4,5", "--format", "json"]
    assert json.loads(run(*parspan, *fit, "--", "/portable", "{n}").stdout)


@port("archive")
def test_the_archive_keeps_its_libraries_to_itself():
    parspan = unpacked() / "bin/parspan"
    decoys = new_folder()
    (decoys / "libglib-2.0.so.0").touch()
    assert_profiles([parspan], [build(SOURCE.name)], env={"LD_LIBRARY_PATH": decoys})
    maps = run(parspan, "record", "-o", new_folder() / "p", "--", "cat", "/proc/self/maps").stdout
    assert "libparspan-record" in maps and "bundled" not in maps and "build/archive" not in maps


@port("archive")
def test_the_archive_has_a_licence_for_each_library():
    notices = unpacked() / "share/doc/parspan/bundled"
    packages = dict(re.findall(r"^(lib\S+): (\S+)", (notices / "README").read_text(), re.M))
    assert set(packages) == {path.name for path in (unpacked() / "lib/parspan-bundled").iterdir()}
    assert all((notices / name / "LICENSE").stat().st_size > 500 for name in packages.values())


@port("conda")
def test_the_conda_package():
    channel, prefix = ROOT / "build/conda", SCRATCH / "conda"
    make("rattler-build", "build", "--recipe", ".packaging/conda", "--output-dir", channel,
         "-c", "conda-forge")
    make("micromamba", "create", "-y", "-p", prefix, "-c", channel, "-c", "conda-forge", "parspan")
    assert_profiles([prefix / "bin/parspan"], [build(SOURCE.name)])
    for guest in (prefix / "lib/parspan").iterdir():
        assert re.findall(r"R(?:UN)?PATH +(.*)", run("objdump", "-p", guest).stdout) == ["$ORIGIN"]


@port("aarch64")
def test_aarch64_under_emulation():
    make(".ci/aarch64")
    work = ROOT / "build/aarch64"
    qemu = ["qemu-aarch64", "-L", work / "root"]
    parspan = [*qemu, work / "prefix/bin/parspan"]
    assert_profiles(parspan, [*qemu, compile_with("aarch64-linux-gnu-gcc")])
    assert "machine code" in limits_of(*parspan)
