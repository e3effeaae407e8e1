"""`token`, `budget` and `retire`."""

import pytest

from holdoutguard import Client, Unauthorized


def test_a_token_is_created_listed_and_revoked(cli, holdout, service):
    scope = ("--holdout", holdout.name)
    token = cli(
        "token", "create", "1e3", *scope, "--allowance", 50, "--expires-in", "2h"
    ).stdout.strip()
    assert Client(service.url, token).holdouts() == [holdout]

    listed = cli("token", "list", *scope).stdout
    assert listed.splitlines()[-1].split()[1:5:2] == ["1e3", "analyst"]
    assert token[-20:] not in listed

    cli("token", "revoke", "1e3", *scope)
    with pytest.raises(Unauthorized):
        Client(service.url, token).holdouts()


def test_budget_and_retire(cli, holdout):
    assert "0 of 900 bits" in cli("budget", holdout.name, "--set", 900).stdout
    assert cli("retire", holdout.name).exit_code == 2  # not confirmed
    cli("retire", holdout.name, "--yes")

    assert cli("budget", holdout.name).stdout.startswith("retired")


def test_the_admin_token_is_never_sent_to_another_url(cli, service):
    result = cli("budget", "any", "--url", service.url + "/elsewhere")

    assert "There is no token for" in result.stderr
