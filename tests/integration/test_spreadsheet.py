"""Each verb's CSV, in a real spreadsheet."""

import csv
import functools
import gzip
import io
import shutil
from xml.etree import ElementTree

import pytest
from harness import PARSPAN, build, new_folder, record, run

pytestmark = pytest.mark.skipif(not shutil.which("ssconvert"), reason="needs Gnumeric")
NAMES = ["=1+1", " =1+1", "+1+1", "-1+1", "@SUM(1)", "\t=1+1", "\n=1+1", "a;=1+1", 'a",=1+1']


def formulas(text):
    """Gnumeric gives every cell a type, unless it has a formula."""
    folder = new_folder()
    (folder / "in.csv").write_text(text)
    run("ssconvert", "in.csv", "out.gnumeric", cwd=folder)
    with gzip.open(folder / "out.gnumeric") as sheet:
        cells = ElementTree.parse(sheet).findall(".//{*}Cell")
    header = [cell.text for cell in cells if cell.get("Row") == "0"]
    assert header == next(csv.reader(io.StringIO(text)))
    return [cell.text for cell in cells if not cell.get("ValueType")]


@functools.cache
def program():
    return [build("formulas.c", "gcc"), *NAMES]


@functools.cache
def profile(threads=2):
    return record(*program(), threads=threads)


VERBS = {
    "report": lambda: [profile()],
    "whatif": lambda: ["--speedup", "=1+1=2", profile()],
    "advise": lambda: [profile()],
    "predict": lambda: [profile()],
    "diff": lambda: [profile(1), profile()],
    "diagnose": lambda: [profile()],
    "variance": lambda: [profile()],
    "loops": lambda: ["--profile", profile(), "--count", 1, "--", *program()],
    "model": lambda: ["--param", "n=1,2,3,4", "--repeat", 1, "--", program()[0], "={n}"],
    "doctor": lambda: [],
}


def test_a_formula_would_be_noticed():
    assert formulas("a,b\n1,=1+1\n") == ["=1+1"]


@pytest.mark.slow
@pytest.mark.parametrize("verb", VERBS)
def test_no_cell_is_a_formula(verb):
    text = run(PARSPAN, verb, "--format", "csv", *VERBS[verb](), cwd=new_folder()).stdout
    assert formulas(text) == []
    assert "=1+1" in text or verb not in ("report", "advise", "diff", "loops")
