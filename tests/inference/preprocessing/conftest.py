import pytest

from tests.inference.preprocessing.heads import XA30, load_volume


@pytest.fixture(scope="package")
def head(data):
    return load_volume(data / XA30)
