"""Builds the test programs and drives an installed parspan.

PARSPAN_TEST_PREFIX names the installation. PARSPAN_TEST_RUNTIMES may list more builds of libomp,
separated by colons, beside those that Debian has installed. PARSPAN_TEST_GCC may name the prefix of
a newer gcc, g++ and gfortran.
"""

import atexit
import functools
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

PREFIX = Path(os.environ["PARSPAN_TEST_PREFIX"]).resolve()
PARSPAN = PREFIX / "bin" / "parspan"
INCLUDE = PREFIX / "include"
PROGRAMS = Path(__file__).resolve().parent.parent / "programs"
SCRATCH = Path(tempfile.mkdtemp(prefix="parspan-tests-"))
atexit.register(shutil.rmtree, SCRATCH, ignore_errors=True)
MS = 1e6
# A shell's background job ignores SIGINT, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


class Fault(Exception):
    """A failure that a busy machine does not explain, and that gets no other try."""


def whole(result):
    if not result["complete"]:
        raise Fault(result["warnings"])
    return result


def other_runtimes():
    listed = [Path(p) for p in os.environ.get("PARSPAN_TEST_RUNTIMES", "").split(":") if p]
    return listed + sorted(Path("/usr/lib").glob("llvm-*/lib/libomp.so.5"))[1:]


def usual_runtime():
    return sorted(Path("/usr/lib").glob("llvm-*/lib/libomp.so.5"))[0]


def new_folder():
    return Path(tempfile.mkdtemp(dir=SCRATCH))


def run(*argv, env=None, status=0, **options):
    """Runs a command without the caller's OpenMP settings. `status=None` accepts any."""
    clean = {k: v for k, v in os.environ.items() if not k.startswith(("OMP_", "KMP_", "PARSPAN_"))}
    options = {"stdin": subprocess.DEVNULL, "timeout": 120, "cwd": SCRATCH} | options
    done = subprocess.run(
        [os.fspath(a) if isinstance(a, (Path, bytes)) else str(a) for a in argv],
        env=clean | {k: str(v) for k, v in (env or {}).items()},
        capture_output=True,
        text=True,
        errors="replace",
        **options,
    )
    if status is not None and done.returncode != status:
        raise Fault(argv, done.returncode, done.stderr)
    return done


@functools.cache
def build(source, compiler="clang", *flags):
    path = PROGRAMS / source
    binary = new_folder() / path.stem
    common = ["-O2", "-g", "-fopenmp", "-pthread", f"-I{PROGRAMS}", f"-I{INCLUDE}"]
    run(compiler, *common, path, *flags, "-o", binary, cwd=binary.parent)
    return binary


def record(*command, threads=2, options=(), **how):
    folder = new_folder() / "profile"
    run(PARSPAN, "record", "-o", folder, "--threads", threads, *options, "--", *command, **how)
    return folder


def ask(verb, *arguments):
    return json.loads(run(PARSPAN, verb, "--format", "json", *arguments).stdout)


def report(folder):
    return ask("report", folder)


def profile(*command, **how):
    return report(record(*command, **how))


def tool_library():
    return next(PREFIX.rglob("libparspan-ompt.so"))


def profile_without_launcher(*command, threads=2, env=None):
    folder = new_folder() / "profile"
    tool = tool_library()
    settings = {"OMP_TOOL_LIBRARIES": tool, "PARSPAN_OUTPUT": folder, "OMP_NUM_THREADS": threads}
    run(*command, env=settings | (env or {}))
    return report(folder)


def profile_unchanged(*command, threads=2, env=None):
    """The report of a whole run that printed what the program prints without parspan."""
    env = {"OMP_NUM_THREADS": threads} | (env or {})
    folder = new_folder() / "profile"
    plain = run(*command, env=env)
    recorded = run(PARSPAN, "record", "-o", folder, "--", *command, env=env)
    if not plain.stdout or (recorded.stdout, recorded.stderr) != (plain.stdout, plain.stderr):
        raise Fault(plain, recorded)
    return whole(report(folder))


def is_near(got_ns, want_ms):
    """Within 10%, plus 10 ms for starting the process and the runtime."""
    return want_ms * 0.9 - 1 <= got_ns / MS <= want_ms * 1.1 + 10


def assert_figures(result, work_ms, span_ms):
    seen = (result["work_ns"] / MS, result["span_ns"] / MS, result.get("warnings"))
    assert is_near(result["work_ns"], work_ms) and is_near(result["span_ns"], span_ms), seen


def line_of(source, tag):
    """The line that ends in the comment `@tag`."""
    lines = (PROGRAMS / source).read_text().splitlines()
    return next(n for n, text in enumerate(lines, 1) if text.endswith(f" @{tag}"))


def rows_at(rows, source, tag):
    line = line_of(source, tag)
    return [r for r in rows if r["line"] == line and r["file"].endswith(source)]


def named(rows, name):
    return next(row for row in rows if row["name"] == name)


def warns(result, words):
    return any(words in warning for warning in result["warnings"])
