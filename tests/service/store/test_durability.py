"""`create_app` alone gives an app from which nothing leaves before the replicas have it."""

import pytest

from holdoutguard_core.receipts import HEADER
from holdoutguard_service.http.app import create_app
from holdoutguard_service.store.ledger.keyring import Keyring, new_sealing_key
from holdoutguard_service.store.redis.connection import Backend
from holdoutguard_service.usecases import authentication
from holdoutguard_service.usecases.admin import setup
from holdoutguard_service.usecases.service import Service
from tests.support.servers import HOST, Server, eventually


@pytest.fixture
def replica(tmp_path):
    with (
        Server(tmp_path / "primary") as primary,
        Server(tmp_path / "replica", replicaof=f"{HOST} {primary.port}") as replica,
    ):
        eventually(lambda: primary("SET", "probe", "") and primary("WAIT", 1, 100))
        replica.primary = primary
        yield replica


def test_no_reply_refusal_or_export_leaves_unconfirmed(replica, labels, monkeypatch):
    monkeypatch.setattr("holdoutguard_service.store.redis.connection._ACKNOWLEDGEMENT_MS", 300)
    token, keyring = authentication.new_admin_token(), Keyring([new_sealing_key()])
    setup.initialise(Service(Backend(replica.primary.url), keyring), token)

    def new_app():
        http = create_app(Service(Backend(replica.primary.url), keyring)).test_client()
        http.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token}"
        return http

    sealed = new_app().post("/v1/holdouts", json={"name": "churn", "labels": labels.tolist()})
    paths = ["/v1/holdouts/churn", "/v1/holdouts/nobody", "/metrics", "/v1/audit/export"]
    assert (sealed.status_code, HEADER in sealed.headers) == (201, True)
    assert [new_app().get(path).status_code for path in paths] == [200, 404, 200, 200]

    replica.freeze()

    assert [new_app().get(path).status_code for path in paths] == [503] * 4
