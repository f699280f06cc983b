"""Secrets on the command line reach the program, and nothing that is stored or shown."""

import pytest

from harness import PARSPAN, PREFIX, build, new_folder, report, run

SECRET = "hunter2"
GIVEN = [f"--password={SECRET}", "-token", SECRET, f"db://me:{SECRET}@host", "--tokens=8"]
MASKED = ["--password=***", "-token", "***", "db://***@host", "--tokens=8"]


@pytest.fixture
def program():
    return build("faults.c")


def assert_clean(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files and not [path for path in files if SECRET.encode() in path.read_bytes()]


def test_profile_and_page(program):
    here = new_folder()
    page = run(PARSPAN, "run", "--format", "html", "--", program, "four_tasks", *GIVEN, cwd=here)
    assert SECRET not in page.stdout + page.stderr
    assert report(here / "parspan.data")["command"][2:] == MASKED
    assert_clean(here)


def test_without_the_launcher(program):
    here = new_folder()
    tool = next(PREFIX.rglob("libparspan-ompt.so"))
    run(program, "four_tasks", *GIVEN, env={"OMP_TOOL_LIBRARIES": tool}, cwd=here)
    assert_clean(here)


def test_url_that_the_limit_on_commands_cuts(program):
    here = new_folder()
    before = len(f"{program} four_tasks  db://me:{SECRET}") + 1
    command = [program, "four_tasks", "x" * (4096 - before), f"db://me:{SECRET}@host"]
    run(PARSPAN, "record", "--", *command, cwd=here)
    assert_clean(here)


@pytest.mark.slow
def test_experiment(program):
    here = new_folder()
    script = f'API_KEY={SECRET}; test ${{#API_KEY}} = {len(SECRET)} && "$0" four_tasks "$@"'
    model = [PARSPAN, "model", "-o", "runs", "--repeat", 1, "--param", "n=1,2,3,4"]
    command = ["--", "sh", "-c", script, program, "{n}", *GIVEN]
    first = run(*model, *command, cwd=here)
    again = run(*model, "--format", "json", *command, cwd=here)
    assert "API_KEY=***" in first.stdout and "API_KEY=***" in again.stdout
    assert "stored run" in again.stderr and "probe" not in again.stderr
    assert SECRET not in first.stdout + first.stderr + again.stdout
    assert_clean(here)
