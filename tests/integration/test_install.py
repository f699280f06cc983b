"""What an installation has besides the command, and the archive and the package made of it."""

import functools
import json
import re
import shutil
import tarfile
from pathlib import Path

import pytest
from harness import PARSPAN, PREFIX, PROGRAMS, build, named, new_folder, profile, record, run

ROOT = PROGRAMS.parent.parent
BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")
VERSION = run(PARSPAN, "--version").stdout.split()[1]
VERBS = re.findall(r"^  ([a-z]+) ", run(PARSPAN, "--help").stdout, re.M)
ANNOTATED = PROGRAMS / "formulas.c"


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {' and '.join(missing)}")


def help_of(verb):
    return run(PARSPAN, verb, "--help").stdout


def options_of(verb):
    return re.findall(r"^  (?:-\w, )?(--[\w-]+)", help_of(verb), re.M)


def examples_of(verb):
    return re.findall(r"^  (parspan .*)", help_of(verb).partition("For example:")[2], re.M)


@functools.cache
def moved():
    """The installation, somewhere else than it was built for."""
    return Path(shutil.copytree(PREFIX, new_folder() / "moved"))


def assert_is_annotated(binary):
    assert named(profile(binary, "phase")["regions"], "phase")["work_ns"] > 0


def test_version_is_the_projects():
    assert f"version: '{VERSION}'" in (ROOT / "meson.build").read_text()


def test_every_verb_is_listed():
    assert set(VERBS) == {"run", *(path.name for path in (ROOT / "analyzer/verbs").iterdir())}


@pytest.mark.parametrize("verb", VERBS)
def test_help_has_an_example_with_real_options(verb):
    assert examples_of(verb) and run(PARSPAN, "help", verb).stdout == help_of(verb)
    for example in examples_of(verb):
        assert example.startswith(f"parspan {verb}")
        assert set(re.findall(r"--[\w-]+", example)) <= set(options_of(verb))


@needs("man")
def test_manual_page_has_all_of_the_help():
    page = PREFIX / "share/man/man1/parspan.1"
    done = run("man", "--warnings", "-l", page, env={"MANWIDTH": 200, "LC_ALL": "C.UTF-8"})
    assert done.stderr == "" and f"parspan {VERSION}" in done.stdout
    sections = dict(re.findall(r"^   (\w+)\n((?:\n| {4}.*\n)+)", done.stdout, re.M))
    assert list(sections) == VERBS
    for verb, text in sections.items():
        for part in {*options_of(verb), *examples_of(verb)} - {"--help"}:
            assert part in text


@pytest.mark.timing
@needs("pkg-config")
def test_pkg_config():
    def ask(*options):
        where = {"PKG_CONFIG_PATH": moved() / "share/pkgconfig"}
        return run("pkg-config", *options, "parspan", env=where).stdout.split()

    (flag,) = ask("--cflags", "--libs")
    assert Path(flag[2:]).samefile(moved() / "include") and ask("--modversion") == [VERSION]
    assert Path(*ask("--variable=fortran_source")).samefile(moved() / "include/parspan.f90")
    binary = new_folder() / "program"
    run("gcc", "-fopenmp", flag, ANNOTATED, "-o", binary)
    assert_is_annotated(binary)


def configure_with_cmake(version, status=0):
    folder = new_folder()
    (folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.10)
        project(user C)
        find_package(OpenMP REQUIRED)
        find_package(parspan {version} REQUIRED)
        add_executable(program "{ANNOTATED}")
        target_link_libraries(program parspan::parspan OpenMP::OpenMP_C)
        file(COPY "${{parspan_FORTRAN_SOURCE}}" DESTINATION .)
    """)
    search = f"-DCMAKE_PREFIX_PATH={moved()}"
    return folder / "out", run("cmake", "-GNinja", "-Bout", search, cwd=folder, status=status)


@pytest.mark.timing
@needs("cmake")
def test_cmake_package():
    out, _ = configure_with_cmake(VERSION)
    assert str(moved() / "include") in run("ninja", "-v", cwd=out).stdout
    assert (out / "parspan.f90").exists()
    assert_is_annotated(out / "program")
    assert f"version: {VERSION}" in configure_with_cmake(999, status=1)[1].stderr


@functools.cache
def folder_with_a_profile():
    folder = record(build("behaviour.c"), "brief").parent
    (folder / "plain").mkdir()
    (folder / "notes").touch()
    return folder


def complete(line):
    """What bash would offer at the end of `parspan LINE`."""
    if not BASH_COMPLETION.exists():
        pytest.skip("needs bash-completion")
    script = """source "$1"; source "$2"; COMP_LINE=$3; COMP_POINT=${#3}; shift 3
        COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); compopt() { :; }
        _parspan "$1"; printf '%s\\n' "${COMPREPLY[@]}" """
    ours = PREFIX / "share/bash-completion/completions/parspan"
    words = re.findall(r"=|[^ =]+|(?<= )$", f"{PARSPAN} {line}")
    done = run("bash", "-c", script, "bash", BASH_COMPLETION, ours, f"{PARSPAN} {line}", *words,
               cwd=folder_with_a_profile())
    assert done.stderr == ""
    return set(done.stdout.split())


def test_completion_has_every_verb_and_option():
    assert complete("") == complete("help ") == set(VERBS)
    for verb in VERBS:
        assert complete(f"{verb} --") == set(options_of(verb))


@pytest.mark.parametrize("line, offers", [
    ("--v", "--version"),
    ("report --format ", "text json csv html"),
    ("report --format=j", "json"),
    ("export --to ", "perfetto folded dot"),
    ("export --by ", "work critical"),
    ("record --clock c", "cycles cpu"),
    ("run --sampler ", "auto perf timer"),
    ("record --threads ", ""),
    ("report ", "profile"),
    ("report --all ", "profile"),
    ("report pl", "plain"),
    ("diff profile ", "profile"),
    ("record -o ", "profile"),
    ("report -o n", "notes"),
    ("model -o p", "profile plain"),
    ("record ", "--"),
    ("run -- ./pla", "./plain"),
    ("doctor ", ""),
    ("nonsense --", ""),
])
def test_completion(line, offers):
    assert complete(line) == set(offers.split())


@pytest.mark.slow
@needs("dpkg-shlibdeps")
def test_debian_package():
    folder = new_folder()
    package = run(ROOT / ".packaging/pack", PREFIX, folder).stdout.strip()
    assert run("dpkg-deb", "--field", package, "Version").stdout.strip() == VERSION
    depends = run("dpkg-deb", "--field", package, "Depends").stdout
    assert all(name in depends for name in ["libc6", "libdw1", "libglib2.0", "lapacke"])
    run("dpkg-deb", "--extract", package, folder / "root")
    command = [folder / "root/usr/bin/parspan", "run", "--format", "json", "--"]
    result = json.loads(run(*command, build("behaviour.c", "gcc"), "tasks", cwd=folder).stdout)
    assert result["complete"] and result["tasks"] == 4


@pytest.mark.slow
@needs("git", "meson")
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_archive_has_every_input_of_the_build():
    folder = new_folder()
    # Meson warns of any feature that is newer than the version which meson.build asks for.
    run("meson", "setup", "--fatal-meson-warnings", "-Dtests=true", folder / "first", ROOT)
    run("meson", "dist", "--no-tests", "--allow-dirty", "--formats=gztar", cwd=folder / "first")
    with tarfile.open(folder / f"first/meson-dist/parspan-{VERSION}.tar.gz") as archive:
        archive.extractall(folder)
    run("meson", "setup", folder / "second", folder / f"parspan-{VERSION}")
    assert "parspan.1" in run("ninja", "-n", cwd=folder / "second").stdout
