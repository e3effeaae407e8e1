"""Every route, with every role, with none, and with another holdout's token."""

import json
import re
from unittest.mock import MagicMock

import pytest

from holdoutguard_service.http.app import create_app
from holdoutguard_service.usecases.authentication import ROLES, VAULT_ASKERS
from tests.support.helpers import Http
from tests.support.overlaps import forget_sealed_rows
from tests.support.scene import ENDPOINTS, Scene, ends_scene, label_of

OWN_WORKERS = 1


@pytest.fixture(scope="module")
def scene(service):
    return Scene(Http(service.url, service.admin_token))


@pytest.fixture(scope="module")
def tokens(scene, service):
    """By the name of the holdout or table, or None for the service, and then by role."""
    other = Scene(Http(service.url, service.admin_token)).holdout
    issued = {
        name: {role: scene.token(name, role) for role in ROLES}
        for name in (scene.holdout, scene.table, other)
    }
    wide = {role: scene.token(None, role) for role in ("custodian", "auditor")}
    return issued | {"other": issued[other], None: wide}


@pytest.fixture(scope="module")
def void_tokens(scene, client, tokens):
    revoked = scene.token(scene.holdout, "custodian")
    client.holdout(scene.holdout).revoke_token(revoked)
    genuine = tokens[scene.holdout]["custodian"]
    return {
        "none": None,
        "made up": "hg_admin_" + "0" * 48,
        "one digit off": genuine[:-1] + ("0" if genuine[-1] != "0" else "1"),
        "expired": scene.token(scene.holdout, "custodian", expires_in=0.001),
        "revoked": revoked,
    }


def entries(client, scene):
    return [len(list(client.sealed(name).audit())) for name in (scene.holdout, scene.table)]


@pytest.mark.parametrize("endpoint", ENDPOINTS, ids=label_of)
def test_a_route_admits_its_roles_in_their_scope_and_nobody_else(
    endpoint, scene, tokens, void_tokens, client, service
):
    own, is_scoped = tokens[scene.name_for(endpoint)], "<name>" in endpoint.path
    refreshes = endpoint.path.endswith("/editions")  # like sealing, it reads other holdouts' keys
    open_to_scoped = (is_scoped and not refreshes) or label_of(endpoint) == "GET /v1/holdouts"
    admitted = [token for role, token in tokens[None].items() if role in endpoint.roles]
    admitted += [token for role, token in own.items() if role in endpoint.roles and open_to_scoped]
    strangers = list(tokens["other"].values()) if is_scoped else []
    refused = {*tokens[None].values(), *own.values(), *strangers} - {*admitted}
    before = entries(client, scene)

    void = {why: scene.send(endpoint, token).status for why, token in void_tokens.items()}
    forbidden = {scene.send(endpoint, token).status for token in refused}

    assert void == dict.fromkeys(void_tokens, 401)
    assert forbidden <= {403}
    assert entries(client, scene) == before
    for token in admitted:
        if ends_scene(endpoint):  # the shared one must outlive this test
            scene = Scene(scene.http)
            token = scene.token(scene.holdout, "custodian") if token in own.values() else token
        response = scene.send(endpoint, token)
        forget_sealed_rows(service)  # or a closing would bar them from the next scene
        if token == own["searcher"] and "<run>" in endpoint.path and response.status == 404:
            continue  # a searcher does not see the runs of others
        assert response.status < 300 or response.status in (402, 409, 422), response.data


def test_the_roles_that_routes_declare_keep_each_role_to_its_job():
    def open_to(role):
        return {label_of(each) for each in ENDPOINTS if role in each.roles}

    assert all(route.startswith("GET ") for route in open_to("auditor"))
    assert not any(route.startswith(("PUT ", "DELETE ")) for route in open_to("analyst"))
    assert not any("/tokens" in route for route in open_to("analyst"))
    assert {route for route in open_to("analyst") if "<name>" not in route} == {"GET /v1/holdouts"}


def test_a_scoped_token_lists_its_own_holdout_alone(scene, tokens, http):
    listed = http("GET", "/v1/holdouts", token=tokens[scene.holdout]["auditor"]).json()

    assert [each["name"] for each in listed["holdouts"]] == [scene.holdout]


def test_outside_v1_only_probes_documentation_and_the_sign_in_are_open(scene, http, monkeypatch):
    monkeypatch.setattr("holdoutguard_service.http.monitoring.install", lambda app: None)
    paths = {"/metrics"} | {
        rule.rule.replace("<name>", scene.holdout)
        for rule in create_app(MagicMock()).url_map.iter_rules()
        if "GET" in rule.methods and not rule.rule.startswith("/v1")
    }

    answered = {path for path in paths if http("GET", path, token=None).status == 200}

    assert answered == {"/healthz", "/readyz", "/docs", "/openapi.json", "/audit/sign-in"}
    assert f"/audit/holdouts/{scene.holdout}" in paths


def leaves(document, path=""):
    """Each value in a reply, by its path."""
    if not isinstance(document, (dict, list)):
        return {path: document}
    parts = document.items() if isinstance(document, dict) else enumerate(document)
    return {at: leaf for name, each in parts for at, leaf in leaves(each, f"{path}/{name}").items()}


def test_no_route_lets_a_searcher_ask_the_vault_or_shows_what_it_has_answered(http, client):
    scene = Scene(http)
    holdout, searcher = client.holdout(scene.holdout), scene.token(scene.holdout, "searcher")
    # The log's index goes by names, so an analyst of the same name is the hardest to tell apart.
    namesake = holdout.issue_token("searcher")
    routes = [each for each in ENDPOINTS if each.path.startswith("/v1/holdouts")]

    def read_everything():
        replies = {label_of(each): scene.send(each, searcher) for each in routes if not each.body}
        texts = {label: reply.data.decode() for label, reply in replies.items()}
        parsed = {
            label: json.loads(text.partition("\n")[0] or "{}") for label, text in texts.items()
        }
        return "".join(texts.values()), leaves(parsed)

    written = "".join(scene.send(each, searcher).data.decode() for each in routes if each.body)
    vault_bits = holdout.budget().vault_bits
    _, before = read_everything()
    for each in routes:
        if each.body and set(each.roles) == set(VAULT_ASKERS):
            scene.send(each, namesake, metric="balanced_accuracy")
    text, after = read_everything()

    assert holdout.budget().vault_bits > vault_bits
    assert not re.search(r"\b[cgpr]-[0-9a-f]{16}|balanced_accuracy|vault_cost", written + text)
    changed = {path.rpartition("/")[2] for path, _ in before.items() ^ after.items()}
    assert changed <= {"spent", "remaining", "spending", "wear", "entries", "answers", "updated"}
