"""One real service, with its own Redis and gunicorn, serves all the tests of a process."""

import os
import uuid
import zlib

import numpy as np
import pandas as pd
import pytest
import redis
from hypothesis import settings

from holdoutguard import Client
from holdoutguard.demo.child_service import ChildService
from holdoutguard_service.server.private_redis import socket_url
from tests.support.helpers import Http, with_error
from tests.support.overlaps import forget_sealed_rows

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
def shared_service(tmp_path_factory):
    with ChildService(tmp_path_factory.mktemp("state"), "--workers", "2") as running:
        yield running


@pytest.fixture(scope="module")
def service(request, tmp_path_factory):
    """A module that counts requests or tampers with Redis sets OWN_WORKERS, and gets its own."""
    workers = getattr(request.module, "OWN_WORKERS", None)
    if workers is None:
        yield request.getfixturevalue("shared_service")
        return
    with ChildService(tmp_path_factory.mktemp("own"), "--workers", str(workers)) as running:
        yield running


@pytest.fixture(scope="module")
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
def seal(client, service):
    """Seals labels under a fresh name, even if another test sealed the same."""

    def seal_labels(labels, **options):
        options.setdefault("override", "duplicate")
        forget_sealed_rows(service)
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


@pytest.fixture(scope="module")
def store(service):
    with socket_url(service.state_dir) as url, redis.Redis.from_url(url, protocol=2) as connection:
        yield connection


@pytest.fixture
def join(service, holdout):
    """The holdout as a new token sees it."""

    def as_new_token(name, **options):
        return Client(service.url, holdout.issue_token(name, **options)).holdout(holdout.name)

    return as_new_token


@pytest.fixture
def used(holdout, labels, join):
    """A holdout on which ann ran "wide", bob ran "deep", and ann then got a certificate."""
    ann, bob, predictions = join("ann"), join("bob"), with_error(labels, 0.2)
    wide, deep = ann.start_run(name="wide"), bob.start_run(name="deep")
    for estimate in (0.2, 0.01, 0.2):
        wide.query(predictions, estimate)
        deep.query(predictions, 0.2)
    ann.certify(predictions)
    return holdout


@pytest.fixture
def noise_table(client, name, rng):
    columns = {column: rng.normal(size=200) for column in "abcd"}
    return client.seal_table(f"{name}-table", columns | {"flag": rng.integers(0, 2, 200)})


@pytest.fixture
def frame(rng):
    """Sleep drives mood and tiredness; sport and the city do nothing."""
    rows = 120
    sleep = rng.normal(size=rows)
    mood = sleep + 0.7 * rng.normal(size=rows)
    return pd.DataFrame(
        {
            "hours": 7 + sleep + 0.4 * rng.normal(size=rows),
            "rested": sleep + 0.4 * rng.normal(size=rows),
            "walks": rng.normal(size=rows),
            "swims": rng.normal(size=rows),
            "city": rng.permutation(np.resize(["Oslo", "Lima", "Pune"], rows)),
            "constant": 1.0,
            "mood": mood,
            "tired": np.where(sleep < 0, "yes", "no"),
        }
    )


@pytest.fixture
def table(client, name, frame):
    return client.seal_table(name, frame)
