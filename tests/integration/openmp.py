"""The compilers, team sizes and runtimes that OpenMP's constructs are tested with."""

import functools
import os
import shutil
from pathlib import Path
from typing import NamedTuple, Optional

import pytest

import harness

COMPILERS = ["clang", "gcc"]
NEW_CLANG = "clang-19"
NEW_GCC, NEW_GXX, NEW_GFORTRAN = (
    f"{os.environ.get('PARSPAN_TEST_GCC', '$PARSPAN_TEST_GCC')}/bin/{name}"
    for name in ("gcc", "g++", "gfortran")
)


class Setup(NamedTuple):
    compiler: str
    threads: int
    runtime: Optional[Path] = None

    def __str__(self):
        runtime = f"-{self.runtime.parent.parent.name}" if self.runtime else ""
        name = f"new-{Path(self.compiler).name}" if "/" in self.compiler else self.compiler
        return f"{name}-{self.threads}{runtime}"

    @property
    def is_gnu(self):
        return not self.compiler.startswith("clang")

    @property
    def uses_libgomp(self):
        return self.is_gnu and not self.runtime

    def build(self, source):
        if not shutil.which(self.compiler):
            pytest.skip(f"{self.compiler} is not installed")
        flags = borrowed_runtime(self.runtime) if self.compiler == NEW_CLANG else ()
        return harness.build(source, self.compiler, *flags)

    def profile(self, source, *arguments, env=None):
        """The report of a run that ended well, and of which nothing went unrecorded."""
        options = ("--runtime", self.runtime) if self.runtime and not self.is_gnu else ()
        if self.runtime and self.is_gnu:
            env = {"LD_LIBRARY_PATH": as_libgomp(self.runtime)} | (env or {})
        result = harness.profile(
            self.build(source), *arguments, threads=self.threads, options=options, env=env
        )
        return harness.whole(result)


@functools.cache
def borrowed_runtime(runtime):
    """Debian installs one clang's OpenMP files at a time, so another clang has to borrow them."""
    headers = harness.run("clang", "-print-resource-dir").stdout.strip()
    return f"-idirafter{headers}/include", f"-L{runtime.parent}", f"-Wl,-rpath,{runtime.parent}"


@functools.cache
def as_libgomp(runtime):
    """A folder in which libomp has libgomp's name, as conda installs it."""
    folder = harness.new_folder()
    (folder / "libgomp.so.1").symlink_to(runtime)
    return folder


def setups(compilers=COMPILERS, threads=(1, 2, 8), runtimes=(None,)):
    """Runs a test once for each combination, which it gets as `setup`."""
    every = [Setup(c, t, r) for r in runtimes for c in compilers for t in threads]
    absent = pytest.mark.skip(reason="no other libomp; PARSPAN_TEST_RUNTIMES can name some")
    return pytest.mark.parametrize("setup", every or [pytest.param(None, marks=absent)], ids=str)


def parallel_figures(result, serial_ms):
    """Work and span in nanoseconds, with `serial_ms` in place of the measured serial code. That
    includes starting and ending the process, which on a busy machine can cost a whole strand."""
    serial = [site for site in result["sites"] if site["kind"] == "serial"]
    work = sum(site["own_work_ns"] for site in serial)
    critical = sum(site["critical_ns"] for site in serial)
    known = serial_ms * harness.MS
    assert 0.9 * known <= critical and work <= known + 50 * harness.MS, serial
    return result["work_ns"] - work + known, result["span_ns"] - critical + known


def assert_figures(result, work_ms, span_ms, serial_ms=0):
    work, span = parallel_figures(result, serial_ms)
    harness.assert_figures(result | {"work_ns": work, "span_ns": span}, work_ms, span_ms)


def site_of_kind(result, kind):
    (site,) = [site for site in result["sites"] if site["kind"] == kind]
    return site


def row_at(rows, source, tag, kind=None):
    found = [row for row in harness.rows_at(rows, source, tag) if kind in (None, row["kind"])]
    assert len(found) == 1, (tag, [(row["kind"], row["file"], row["line"]) for row in rows])
    return found[0]
