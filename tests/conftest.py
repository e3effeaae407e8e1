"""One real service, with its own Redis and gunicorn, serves all the tests of a process."""

import os
import uuid
import zlib

import numpy as np
import pytest
from hypothesis import settings

from holdoutguard.launch import ChildService
from tests.support import Http

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _isolated_environment(tmp_path_factory):
    """No test may find, or be found by, a service that the developer runs."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("HOLDOUTGUARD_")]:
            patch.delenv(name)
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("MPLBACKEND", "agg")
        yield


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    with ChildService(tmp_path_factory.mktemp("state"), "--workers", "2") as running:
        yield running


@pytest.fixture(scope="session")
def client(service):
    """The admin's client."""
    return service.client()


@pytest.fixture
def http(service):
    """Plain JSON requests, as the admin unless given another token."""
    return Http(service.url, service.admin_token)


@pytest.fixture
def rng(request):
    """Seeded by the test's name."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture
def name():
    """A holdout's name that no other test uses."""
    return f"t-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def seal(client):
    """Seals labels under a fresh name, even if another test sealed the same."""

    def seal_labels(labels, **options):
        options.setdefault("override", "duplicate")
        return client.seal(f"t-{uuid.uuid4().hex[:12]}", labels, **options)

    return seal_labels


@pytest.fixture
def labels(rng):
    return rng.integers(0, 2, 2000)


@pytest.fixture
def holdout(seal, labels):
    return seal(labels)


@pytest.fixture
def cli(service):
    """Runs a command in process against the service, and returns click's result."""
    from click.testing import CliRunner

    from holdoutguard.cli import main

    def invoke(*arguments, token=None):
        env = {"HOLDOUTGUARD_STATE_DIR": str(service.state_dir), "HOLDOUTGUARD_TOKEN": token}
        return CliRunner().invoke(main, list(map(str, arguments)), env=env, catch_exceptions=False)

    return invoke
