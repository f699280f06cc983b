"""Only a test that is marked as depending on timing gets another try.

A hypervisor can charge a thread for time that it stole, or share its core, for seconds on end. So
such a test gets two more tries, each after a pause. tests/run allows them only after a failed
assertion: a crash, a hang or an incomplete profile raises another error.
"""

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "timing: its figures depend on the machine's speed and load")
    config.addinivalue_line("markers", "slow: `tests/run --quick` leaves it out")


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("timing"):
            item.add_marker(pytest.mark.flaky(reruns=2, reruns_delay=10))
