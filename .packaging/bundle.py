"""Copies the libraries that the command needs into an installation, with their licences.

Usage: bundle.py PREFIX TOOLCHAIN

TOOLCHAIN is the conda environment that PREFIX was built with. The copies get a folder of their own,
which the libraries that are loaded into a profiled program never search.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

GLIBC = (2, 28)
SYSTEM = re.compile(r"(lib(c|m|dl|rt|pthread|resolv)|ld-linux-x86-64)\.so\.\d")
# C++'s exceptions pass through our wrappers, and must meet the program's own unwinder there.
UNWINDER = "libgcc_s.so.1"
LOADED_LATER = ["liblapacke.so.3"]
# Each allows use by a program under the MIT licence.
LICENCES = re.compile(
    r"MIT|0BSD|BSD-[23]-Clause|Zlib|bzip2-[\d.]+|LGPL-[\w.-]+|GPL-3.0-[\w-]+ WITH GCC-exception-3.1"
)
# Some packages only refer to these. Among gcc's libraries, libquadmath is under the LGPL.
GNU_TEXTS = {
    "LGPL-2.1": ["LGPL-2.1"],
    "LGPL-3.0": ["LGPL-3", "GPL-3"],
    "GPL-3.0": ["GPL-3", "LGPL-2.1"],
}
FROM_DEBIAN = {"libZydis": "MIT", "libpfm": "MIT"}


class Package(NamedTuple):
    name: str
    version: str
    source: str
    licence: str
    notices: tuple[Path, ...]


def ask(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def needed_by(binary: Path) -> set[str]:
    names = re.findall(r"NEEDED +(\S+)", ask("objdump", "-p", binary))
    return {name for name in names if not SYSTEM.fullmatch(name)}


def check_glibc(binary: Path) -> None:
    references = ask("objdump", "-p", binary).partition("Version References")[2]
    for version in re.findall(r"GLIBC_(\S+)", references):
        if not version[0].isdigit() or tuple(map(int, version.split(".")))[:2] > GLIBC:
            sys.exit(f"{binary.name} needs GLIBC_{version}. Make the archive on Debian 12.")


def debian_package(library: Path) -> Package:
    name = ask("dpkg-query", "-S", library).partition(":")[0]
    version = ask("dpkg-query", "-W", "-f", "${Version}", name)
    notice = Path("/usr/share/doc", name, "copyright")
    return Package(name, version, "Debian", FROM_DEBIAN[library.name.split(".")[0]], (notice,))


def conda_notices(record: dict[str, Any], tools: Path) -> tuple[Path, ...]:
    texts = [*Path(record["extracted_package_dir"], "info/licenses").rglob("*")]
    texts += [tools / file for file in record["files"] if re.search("/licen[cs]e", file, re.I)]
    family = record["license"].partition("-o")[0]
    texts += [Path("/usr/share/common-licenses", name) for name in GNU_TEXTS.get(family, [])]
    return tuple(text for text in texts if text.is_file())


def package_of(library: Path, tools: Path) -> Package:
    if not library.is_relative_to(tools):
        return debian_package(library)
    for path in (tools / "conda-meta").glob("*.json"):
        record = json.loads(path.read_text())
        if library.relative_to(tools).as_posix() in record["files"]:
            notices = conda_notices(record, tools)
            version = f"{record['version']}-{record['build']}"
            return Package(record["name"], version, "conda-forge", record["license"], notices)
    sys.exit(f"No package has {library}.")


def copy_notices(package: Package, folder: Path) -> None:
    if not LICENCES.fullmatch(package.licence) or not package.notices:
        sys.exit(f"Cannot bundle {package.name}: check its notices, and {package.licence}.")
    (folder / package.name).mkdir(parents=True, exist_ok=True)
    texts = dict.fromkeys(notice.read_bytes() for notice in sorted(package.notices))
    (folder / package.name / "LICENSE").write_bytes(b"\n\n".join(texts))


def write_licences(libraries: dict[str, Path], tools: Path, folder: Path) -> None:
    lines = [
        "The libraries in lib/parspan-bundled, and the packages that they were taken from.",
        "Their code is unchanged, and its source is with those packages. Each may be replaced.\n",
    ]
    for name, library in sorted(libraries.items()):
        package = package_of(library, tools)
        copy_notices(package, folder)
        origin = f"{package.name} {package.version} ({package.source})"
        lines.append(f"{name}: {origin}, {package.licence}")
    (folder / "README").write_text("\n".join(lines) + "\n")


def find_libraries(command: Path, tools: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    wanted = [*needed_by(command), *LOADED_LATER]
    while wanted:
        name = wanted.pop()
        if name not in found:
            found[name] = (tools / "lib" / name).resolve(strict=True)
            wanted += needed_by(found[name])
    return found


def set_search_path(binary: Path, path: str, tools: Path) -> None:
    """As an RPATH, which comes before the LD_LIBRARY_PATH that a cluster's modules set."""
    check_glibc(binary)
    ask(tools / "bin/patchelf", "--force-rpath", "--set-rpath", path, binary)


def main(prefix: Path, tools: Path) -> None:
    command, bundled = prefix / "bin/parspan", prefix / "lib/parspan-bundled"
    libraries = find_libraries(command, tools)
    write_licences(libraries, tools, prefix / "share/doc/parspan/bundled")
    bundled.mkdir()
    for name, library in libraries.items():
        shutil.copyfile(library, bundled / name)
        ask("strip", "--strip-unneeded", bundled / name)
        set_search_path(bundled / name, "$ORIGIN", tools)
    guests = list((prefix / "lib/parspan").iterdir())
    for guest in guests:
        if others := needed_by(guest) - {UNWINDER, *(each.name for each in guests)}:
            sys.exit(f"{guest.name} would bring {', '.join(others)} into the profiled program.")
    ask("strip", "--strip-debug", command, *guests)
    set_search_path(command, "$ORIGIN/../lib/parspan-bundled", tools)
    for guest in guests:
        set_search_path(guest, "$ORIGIN", tools)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
