import time
from datetime import timedelta

import pytest

from holdoutguard import BudgetExhausted, Client, Forbidden, InvalidRequest, Unauthorized
from tests.support.helpers import with_error


@pytest.fixture
def as_token(service, holdout):
    def connect(*arguments, **options):
        return Client(service.url, holdout.issue_token(*arguments, **options)).holdout(holdout.name)

    return connect


def test_revocation_stops_a_search_in_full_flow(holdout, as_token, labels, http):
    run = as_token("nightly/2").start_run()
    run.query(labels, 0.0)

    [revoked] = holdout.revoke_token("nightly/2")

    with pytest.raises(Unauthorized, match="revoked"):
        run.query(labels, 0.0)
    assert holdout.tokens() == [revoked]
    assert [entry.kind for entry in holdout.audit()][-2:] == ["query", "revocation"]


def test_a_revoked_token_is_told_so_even_of_a_bad_request(holdout, http, labels):
    token, run = holdout.issue_token("job"), holdout.start_run()
    path = f"/v1/holdouts/{holdout.name}/runs/{run.name}/queries"
    assert http("POST", path, {"predictions": labels, "estimate": 0}, token=token).status == 200

    holdout.revoke_token(token)

    assert http("POST", path, {"predictions": [0], "estimate": 0}, token=token).status == 401


def test_a_service_wide_token_is_revoked_at_once_too(client, service, holdout, labels, name):
    run = Client(service.url, client.issue_token(name, "custodian")).holdout(holdout.id).start_run()
    run.query(labels, 0.0)

    client.revoke_token(name)

    with pytest.raises(Unauthorized):
        run.query(labels, 0.0)


def test_a_token_expires(as_token, labels):
    run = as_token("brief", expires_in=timedelta(seconds=2)).start_run()
    time.sleep(2)

    with pytest.raises(Unauthorized, match="expired"):
        run.query(labels, 0.0)


def test_an_allowance_holds_across_runs_and_leaves_a_certificate(holdout, as_token, labels):
    mine, wrong = as_token("small", allowance_bits=52), with_error(labels, 0.4)

    for _ in range(2):
        mine.start_run().query(wrong, 0.0)
    with pytest.raises(BudgetExhausted) as refusal:
        mine.start_run().query(wrong, 0.0)
    mine.certify(wrong)

    assert refusal.value.scope == "token"
    assert holdout.totals()[0].spent == holdout.budget().spent <= 52


def test_a_token_sees_its_own_holdout_alone(service, holdout, seal, labels):
    other = seal(labels)
    custodian = Client(service.url, holdout.issue_token("owner", "custodian"))

    assert custodian.holdouts() == [holdout]
    for attempt in (
        lambda: custodian.holdout(other.name),
        lambda: custodian.holdout("absent"),
        custodian.tokens,
        lambda: custodian.seal("mine", labels),
    ):
        with pytest.raises(Forbidden, match="alone"):
            attempt()


def test_an_analyst_reads_its_own_entries_only(as_token, labels):
    first, second = as_token("same-name"), as_token("same-name")
    first.certify(labels)
    second.start_run()

    assert [entry.kind for entry in second.audit()] == ["run"]


def test_a_forged_secret_with_a_true_id_is_unknown(service, holdout):
    token = holdout.issue_token("job")

    with pytest.raises(Unauthorized, match="not known"):
        Client(service.url, token[:-48] + "0" * 48).holdouts()


def test_tokens_that_would_mislead_are_refused(client, holdout):
    with pytest.raises(InvalidRequest, match="one holdout"):
        client.issue_token("everywhere", "analyst")
    with pytest.raises(InvalidRequest, match="Only analysts"):
        holdout.issue_token("owner", "custodian", allowance_bits=5)
    with pytest.raises(InvalidRequest, match="admin token"):
        holdout.issue_token("admin")
    with pytest.raises(InvalidRequest, match="only be replaced"):
        client.revoke_token("admin")


def test_an_allowance_is_taken_under_either_name_unless_they_differ(http, holdout):
    def issue(**limits):
        return http("POST", f"/v1/holdouts/{holdout.name}/tokens", {"name": "ann", **limits})

    assert (
        issue(allowance=7).json()["allowance"] == issue(allowance_bits=7).json()["allowance"] == 7
    )
    assert "Give only one" in issue(allowance=7, allowance_bits=8).json()["detail"]


def test_a_vault_allowance_is_for_analysts_and_shows_in_their_budget(cli, holdout, service):
    create = ("token", "create", "ann", "--holdout", holdout.name, "--vault-allowance", 10)

    token = cli(*create).stdout.strip()
    refused = cli(*create, "--role", "searcher")

    budget = Client(service.url, token).holdout(holdout.name).budget()
    assert (budget.vault_allowance_bits, budget.vault_allowance_remaining) == (10, 10)
    assert "Your token has 10 of its 10 vault bits left" in str(budget)
    assert [each.vault_allowance_bits for each in holdout.tokens()] == [10]
    assert "Only analysts can be held to a vault allowance" in refused.stderr


def test_a_searchers_budget_says_nothing_of_the_vault(used, join):
    budget = join("agent", role="searcher").budget()

    assert {budget.margin, budget.vault_bits, budget.certificates, budget.gates} == {None}
    assert "Search for a model, then hand the best one to an analyst." in budget.verdict
    assert "certificate" not in str(budget)
