"""A folder includes only those that docs/design.md lists above it, and no verb includes another."""

import re

from harness import PROGRAMS

ROOT = PROGRAMS.parent.parent
LAYERS = re.findall(r"^\| `([\w/-]+?)/(?:NAME/)?` \|", (ROOT / "docs/design.md").read_text(), re.M)


def place_of(path):
    """Its layer's number, and its verb if it is in one."""
    name = path.relative_to(ROOT).as_posix()
    (layer,) = [each for each in LAYERS if name.startswith(f"{each}/")]
    return LAYERS.index(layer), name.split("/")[2] if layer.endswith("verbs") else None


def included_by(source):
    for name in re.findall(r'^#include "(.+)"', source.read_text(), re.M):
        homes = [source.parent, ROOT, ROOT / "libprof", ROOT / "analyzer"]
        yield from [home / name for home in homes if (home / name).exists()][:1]


def test_includes_go_one_way():
    sources = [path for layer in LAYERS for path in (ROOT / layer).rglob("*.[ch]")]
    pairs = [(source, header) for source in sources for header in included_by(source)]
    wrong = [
        (source, header) for source, header in pairs
        if place_of(header) != place_of(source) and place_of(header)[0] >= place_of(source)[0]
    ]
    assert len(pairs) > len(sources) > 300 and wrong == []
