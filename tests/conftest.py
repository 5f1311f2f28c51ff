import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real studies. Tests that need it are skipped without it."""
    folder = os.environ.get("WARDROUND_TEST_DATA")
    if not folder:
        pytest.skip("needs real studies: set WARDROUND_TEST_DATA")
    return Path(folder).resolve()
