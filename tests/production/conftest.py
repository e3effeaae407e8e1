"""These tests fill their service with fuzzed names and tokens, so they do not share it."""

import pytest

from holdoutguard.launch import ChildService


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    with ChildService(tmp_path_factory.mktemp("production"), "--workers", "1") as running:
        yield running


@pytest.fixture(scope="session")
def client(service):
    return service.client()
