import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real traces."""
    if "NETMEND_DATA" not in os.environ:
        pytest.skip("set NETMEND_DATA to the folder of real traces")
    return Path(os.environ["NETMEND_DATA"])


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("NETMEND_NO_SKIPS"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
