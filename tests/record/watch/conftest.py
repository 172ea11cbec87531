import pytest

from tests.record.watch.watching import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
