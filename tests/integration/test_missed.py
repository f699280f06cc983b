"""A process that could not be recorded makes the profile incomplete."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import PARSPAN, PREFIX, build, new_folder, profile, report, run, warns

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")


@pytest.fixture
def program():
    return build("other_user.c")


def assert_missed(result, *reasons):
    assert not result["complete"] and "incomplete" in result["verdict"]
    assert all(warns(result, reason) for reason in reasons), result["warnings"]


@pytest.mark.timing
@as_root
@pytest.mark.parametrize("case", ["child_at_once", "child_midway"])
@pytest.mark.parametrize("mode", [0o755, 0o700], ids=["readable", "closed"])
def test_child_that_changes_its_user(program, case, mode):
    with tempfile.TemporaryDirectory() as parent:
        os.chmod(parent, 0o755)
        folder = Path(parent, "profile")
        run(PARSPAN, "record", "-o", folder, "--", program, case, umask=0o777 - mode)
        assert_missed(report(folder), "Permission denied", "as that user")
        assert folder.stat().st_mode & 0o777 == mode


@as_root
def test_child_that_changes_its_user_and_uses_no_runtime(program):
    assert profile(program, "child_give_up_root")["complete"]


@as_root
def test_only_process_changes_its_user(program):
    done = run(PARSPAN, "record", "--", program, "at_once", cwd=new_folder())
    assert "as that user" in done.stderr.splitlines()[-1] and "never used" not in done.stderr


@pytest.mark.timing
@as_root
def test_child_that_cannot_read_the_recorder(program):
    here = new_folder()
    shutil.copytree(PREFIX, here / "private", symlinks=True)
    run(here / "private/bin/parspan", "record", "--", program, "child_then_execs", cwd=here)
    assert_missed(report(here / "parspan.data"), "where its user can read it")


@pytest.mark.timing
def test_child_whose_settings_are_refused(program):
    result = profile("sh", "-c", '"$0" brief; PARSPAN_CLOCK=sundial "$0" brief', program)
    assert_missed(result, "could not be recorded")
