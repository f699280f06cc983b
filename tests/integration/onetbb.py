"""The compilers, installations and numbers of threads that oneTBB's constructs are tested with.

PARSPAN_TEST_TBB may list the prefixes of more installations, separated by colons.
"""

import os
import shutil
from pathlib import Path
from typing import NamedTuple, Optional

import pytest

import harness

OTHERS = [Path(p) for p in os.environ.get("PARSPAN_TEST_TBB", "").split(":") if p]
NO_OTHER = pytest.mark.skip(reason="no other oneTBB; PARSPAN_TEST_TBB can name some")
CPUS = len(os.sched_getaffinity(0))


class Setup(NamedTuple):
    compiler: str
    threads: int
    headers: Optional[Path] = None  # None is the system's
    library: Optional[Path] = None

    def __str__(self):
        headers, library = (p.name if p else "system" for p in (self.headers, self.library))
        return f"{self.compiler}-{self.threads}-{headers}-on-{library}"

    def build(self, source, *flags):
        if not shutil.which(self.compiler):
            pytest.skip(f"{self.compiler} is not installed")
        paths = (f"-I{self.headers}/include", f"-L{self.headers}/lib") if self.headers else ()
        # Only code that uses OpenMP is to depend on its runtime.
        common = ("-std=c++17", "-fno-openmp", *paths)
        return harness.build(source, self.compiler, *common, *flags, "-ltbb")

    @property
    def environment(self):
        library = {"LD_LIBRARY_PATH": self.library / "lib"} if self.library else {}
        return library | ({"ARENA_THREADS": self.threads} if self.threads > 2 else {})

    def record(self, *command, options=(), env=None, status=0):
        """The report and the program's output."""
        folder = harness.new_folder() / "profile"
        launch = (harness.PARSPAN, "record", "-o", folder, "--threads", self.threads, *options)
        done = harness.run(
            *launch, "--", *command, env=self.environment | (env or {}), status=status
        )
        return harness.report(folder), done.stdout

    def profile(self, source, *arguments, flags=(), **how):
        """The report of a run that ended well, and of which nothing went unrecorded."""
        result, _ = self.record(self.build(source, *flags), *arguments, **how)
        harness.whole(result)
        return result


SYSTEM = Setup("g++", 2)


def setups(*chosen, others=()):
    """Runs a test for each `setup`. Each of `others` makes one from another installation."""
    more = [make(prefix) for make in others for prefix in OTHERS]
    absent = [pytest.param(None, marks=NO_OTHER)] if others and not OTHERS else []
    return pytest.mark.parametrize("setup", [*chosen, *more, *absent], ids=str)


def built_with(prefix):
    return Setup("clang++", 2, prefix, prefix)


def only_run_with(prefix):
    return Setup("g++", 2, None, prefix)


# Each build takes seconds, so compilers and installations vary together.
everywhere = setups(Setup("g++", 1), SYSTEM, Setup("g++", 8), others=[built_with])
both_versions = setups(SYSTEM, others=[built_with])


def assert_figures(result, work_ms, span_ms):
    """Strands are multiples of 20 ms, so a wrong edge is outside the span's margin."""
    work, span = result["work_ns"] / harness.MS, result["span_ns"] / harness.MS
    seen = (work, span, result["warnings"])
    assert work_ms - 2 <= work <= work_ms * 1.1 + 25 and span_ms - 2 <= span <= span_ms + 19, seen
