"""These tests count requests and tamper with Redis, so they have a service of their own."""

import pytest
import redis

from holdoutguard import Client
from holdoutguard.launch import ChildService
from holdoutguard_service.server.private_redis import socket_url
from tests.support import with_error


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    with ChildService(tmp_path_factory.mktemp("audit"), "--workers", "2") as running:
        yield running


@pytest.fixture(scope="session")
def client(service):
    return service.client()


@pytest.fixture(scope="session")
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
def table(client, name, rng):
    columns = {column: rng.normal(size=200) for column in "abcd"}
    return client.seal_table(f"{name}-table", columns | {"flag": rng.integers(0, 2, 200)})
