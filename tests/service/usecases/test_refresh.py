from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from holdoutguard import Client, Conflict, Forbidden, InvalidRequest, verification
from holdoutguard_service.server.private_redis import socket_url
from holdoutguard_service.store.ledger.keyring import Keyring
from holdoutguard_service.store.ledger.registry import Registry
from holdoutguard_service.store.redis.connection import Backend
from holdoutguard_service.usecases.sealing.refresh import refresh as refresh_in_process
from holdoutguard_service.usecases.service import Service
from holdoutguard_service.usecases.session import Call, Session
from tests.support.helpers import with_error
from tests.support.overlaps import certify_twice, search


@pytest.fixture
def stream(rng):
    """Labels and ids of rows that arrive over time. Give it a slice to get `seal`'s arguments."""
    labels, ids = rng.integers(0, 2, 6000), rng.permutation(10**7)[:6000]
    return lambda rows: {"labels": labels[rows], "ids": ids[rows]}


def certify(holdout, rows, error=0.2):
    return holdout.certify(with_error(rows["labels"], error))


def test_an_edition_keeps_the_name_tokens_history_and_each_rows_part(seal, service, stream):
    first = seal(**stream(slice(0, 2000)), note="Churn", period=["May", "June"])
    token, parts = first.issue_token("nightly"), first.search_mask()
    certificate, checkpoint = certify(first, stream(slice(0, 2000))), verification.verify(first)

    second = first.refresh(**stream(slice(500, 2600)))

    seen = Client(service.url, token).holdout(first.name)
    assert (seen.id, seen.edition, seen.rows, seen.note) == (first.id, 2, 2100, "Churn")
    assert seen.description.period is None
    assert (seen.search_mask()[:1500] == parts[500:]).all()
    assert seen.certificate(certificate.id).value == certificate.value
    assert certify(seen, stream(slice(500, 2600))).value == pytest.approx(0.2, abs=0.04)
    assert verification.verify(second, checkpoint.checkpoint).problems == []


def test_predictions_for_an_old_edition_are_refused_free(seal, stream, http):
    old, new = stream(slice(0, 2000)), stream(slice(100, 2100))
    first = seal(**old)
    run = first.start_run(name="nightly")
    second = first.refresh(**new)

    for attempt in (lambda: certify(first, old), lambda: run.query(old["labels"], 0.0)):
        with pytest.raises(Conflict, match="now in edition 2"):
            attempt()
    body, path = {"predictions": new["labels"].tolist()}, f"/v1/holdouts/{first.name}"
    for edition in ("", "@1", "@3", "@x"):
        assert http("POST", f"{path}{edition}/certificates", body).status == 409
    assert first.budget().spent == 0
    assert http("POST", f"{path}@2/certificates", body).status < 300
    assert http("POST", f"{path}/certificates", body | {"ids": new["ids"].tolist()}).status < 300
    assert second.start_run(name="nightly").query(new["labels"], 0.0).value < 0.1
    assert verification.verify(second).ok


def test_an_edition_inherits_what_the_vault_told_since_its_oldest_row_came(seal, stream):
    holdout, told = seal(**stream(slice(0, 2000))), []
    for start in (0, 700, 1400):
        rows = stream(slice(start, start + 2000))
        told.append(certify_twice(holdout, rows["labels"]))
        search(holdout, rows["labels"])
        holdout = holdout.refresh(**stream(slice(start + 700, start + 2700)))

        assert holdout.budget().vault_bits == pytest.approx(sum(told[-2:]))
    assert verification.verify(holdout).ok


def test_wholly_new_rows_start_afresh_and_rows_that_return_keep_their_age(seal, stream):
    first = seal(**stream(slice(0, 2000)), budget_bits=500)
    certify(first, stream(slice(0, 2000)))
    worn, parts = first.budget(), first.search_mask()

    fresh = first.refresh(**stream(slice(2000, 4000))).budget()
    back = first.refresh(**stream(np.r_[0:50, 2000:4000]))

    assert (fresh.vault_bits, fresh.remaining) == (0, 500)
    assert back.budget().vault_bits >= worn.vault_bits > 0
    assert back.budget().remaining == worn.remaining
    assert (back.search_mask()[:50] == parts[:50]).all()
    assert verification.verify(back).ok


def test_groups_keep_their_part_and_age_when_their_rows_are_all_new(seal, stream):
    groups = np.arange(2000) % 400
    first = seal(**stream(slice(0, 2000)), groups=groups)
    certify(first, stream(slice(0, 2000)))
    parts, worn = first.search_mask(), first.budget().vault_bits

    second = first.refresh(**stream(slice(2000, 4000)), groups=groups)

    assert (second.search_mask() == parts).all()
    assert second.budget().vault_bits >= worn > 0


def test_with_no_new_vault_rows_the_risk_and_the_replays_stay(seal, stream):
    rows = stream(slice(0, 2000))
    first = seal(**rows)
    certify(first, rows)
    worn, in_vault = first.budget().vault_bits, np.flatnonzero(~first.search_mask())

    same = first.refresh(**rows)
    assert certify(same, rows).repeated
    fewer = same.refresh(**stream(np.delete(np.arange(2000), in_vault[:9])))
    assert (fewer.description.vault_edition, fewer.budget().vault_bits) == (1, worn)
    assert fewer.overview["certificates"] == 1
    assert not certify(fewer.refresh(**rows), rows).repeated


def test_corrected_labels_end_the_replays(seal, stream):
    rows = stream(slice(0, 2000))
    first = seal(**rows)
    predictions = with_error(rows["labels"], 0.2)
    first.certify(predictions)

    second = first.refresh(
        np.where(np.arange(2000) % 2, predictions, rows["labels"]), ids=rows["ids"]
    )

    assert second.certify(predictions).value == pytest.approx(0.1, abs=0.03)


def test_corrected_attributes_end_the_replays(seal, stream):
    rows, sides = stream(slice(0, 2000)), np.array(["left", "right"]).repeat(1000)
    predictions = rows["labels"] ^ (sides == "right") * (np.arange(2000) % 5 < 2)
    first = seal(**rows, attributes={"side": sides})
    first.report(predictions, ["error"], by="side")

    same = first.refresh(**rows, attributes={"side": sides})
    swapped = same.refresh(**rows, attributes={"side": sides[::-1]})

    assert same.description.vault_edition == 1
    assert swapped.report(predictions, ["error"], by="side")["error", "left"].value > 0.25


def test_the_same_rows_in_another_order_get_no_new_risk(seal, stream, rng):
    first, shuffled = seal(**stream(slice(0, 2000))), stream(rng.permutation(2000))
    certify(first, stream(slice(0, 2000)))

    second = first.refresh(**shuffled)

    assert second.overview["certificates"] == 1
    assert certify(second, shuffled).value == pytest.approx(0.2, abs=0.04)
    assert verification.verify(second).ok


def test_searches_of_a_holdout_that_had_no_vault_count_against_its_first(seal, stream):
    first = seal(**stream(slice(0, 250)))
    spent = search(first, stream(slice(0, 250))["labels"])

    grown = first.refresh(**stream(slice(0, 900)))
    search(grown, stream(slice(0, 900))["labels"])
    again = grown.refresh(**stream(slice(0, 1000)))

    assert grown.vault_rows > 500
    assert again.budget().vault_bits == pytest.approx(spent)
    assert verification.verify(again).ok


@pytest.mark.parametrize("kind", [np.asarray, pd.Series])
@pytest.mark.parametrize("rows", [slice(300, 2300), slice(2000, 4000), np.r_[0:1500, 1501:2000]])
def test_rows_that_were_numbered_afresh_are_refused(seal, stream, kind, rows):
    first = seal(kind(stream(slice(0, 2000))["labels"]))

    with pytest.raises(InvalidRequest, match="do not have the keys that they had"):
        first.refresh(kind(stream(rows)["labels"]))

    assert first.refresh(pd.Series(stream(slice(None))["labels"]).iloc[rows]).edition == 2


def test_refusals_leave_the_edition_as_it_was(seal, client, service, stream):
    rows = stream(slice(0, 2000))
    first = seal(**rows, groups=np.arange(2000) // 2)
    own = Client(service.url, first.issue_token("own", "custodian")).holdout(first.name)

    with pytest.raises(InvalidRequest, match="Pass `groups`"):
        first.refresh(**rows)
    with pytest.raises(InvalidRequest, match="mix rows of the vault"):
        first.refresh(**rows, groups=np.arange(2000) // 40 + 5000)
    with pytest.raises(InvalidRequest, match="'vault' is not a field"):
        first.refresh(**rows, vault=0.5)
    with pytest.raises(Forbidden):
        own.refresh(**rows)

    assert client.holdout(first.name).edition == 1
    assert certify(first, rows).value


def test_a_request_sees_one_edition_or_the_other(seal, client, stream):
    editions = [stream(slice(start, start + 2000)) for start in range(0, 600, 100)]
    holdout = seal(**editions[0], budget_bits=50_000)

    def ask(number):
        handle = client.holdout(holdout.name)
        try:
            return certify(handle, editions[handle.edition - 1], 0.1 + number / 1000).value
        except Conflict:
            return 0.1

    with ThreadPoolExecutor(3) as pool:
        answers = pool.map(ask, range(40))
        for rows in editions[1:]:
            holdout.refresh(**rows)
        assert max(answers) < 0.25
    assert verification.verify(holdout).ok


def test_of_refreshes_at_once_each_is_applied_whole_or_refused(seal, client, stream):
    holdout = seal(**stream(slice(0, 2000)))

    def refresh(rows):
        try:
            return bool(holdout.refresh(**stream(slice(0, rows))))
        except Conflict:
            return False

    with ThreadPoolExecutor(4) as pool:
        applied = sum(pool.map(refresh, range(2100, 2500, 100)))

    last = client.holdout(holdout.name)
    assert last.edition - 1 == applied > 0
    assert certify(last, stream(slice(0, last.rows)), 0.1).value < 0.15
    assert verification.verify(last).ok


def test_a_link_ends_once_the_shared_rows_have_left(seal, client, name, stream):
    old = stream(slice(0, 2000))
    moving, fixed = seal(**old), client.seal(name, **old, override="duplicate")
    certify(fixed, old)
    before = search(moving, old["labels"])
    assert moving.budget().vault_bits > 0

    moving = moving.refresh(**stream(slice(2000, 4000)))
    search(moving, stream(slice(2000, 4000))["labels"])

    own = sum(entry.cost_bits for entry in fixed.audit(kind="certificate"))
    assert moving.budget().vault_bits == 0
    assert fixed.budget().spent == pytest.approx(own + before)
    assert verification.verify(moving).ok


def test_an_edition_that_lost_entries_still_counts_once_its_rows_have_left(
    seal, client, service, name, stream
):
    old = stream(slice(0, 2000))
    moving, fixed = seal(**old), client.seal(name, **old, override="duplicate")
    spent = search(moving, old["labels"])
    with socket_url(service.state_dir) as url:
        Registry(Backend(url)).set_in_account(moving.id, "losses", 1)

    moving = moving.refresh(**stream(slice(2000, 4000)))
    assert fixed.budget().spent == pytest.approx(spent)
    search(moving.refresh(**stream(slice(4000, 6000))), stream(slice(4000, 6000))["labels"])
    assert fixed.budget().spent == pytest.approx(spent)


@pytest.fixture
def fail_halfway(service, monkeypatch):
    """A refresh whose worker dies after it has stored the new links, and before the new edition."""
    monkeypatch.setattr(f"{refresh_in_process.__module__}._change", Mock(side_effect=MemoryError))
    token, sealing_key = (
        (service.state_dir / each).read_text().strip() for each in ("admin-token", "sealing-key")
    )

    def refresh(holdout, rows):
        with socket_url(service.state_dir) as url:
            worker = Service(Backend(url), Keyring([sealing_key]))
            with pytest.raises(MemoryError):
                refresh_in_process(Session(worker, Call(token, holdout.id), ["custodian"]), rows)

    return refresh


def test_a_refresh_that_fails_halfway_gives_nothing_back(seal, client, name, stream, fail_halfway):
    source = seal(**stream(slice(0, 2000)))
    certify(source, stream(slice(0, 2000)))
    source.refresh(**stream(slice(1000, 3000)))
    heir = client.seal(name, **stream(slice(1500, 2500)))
    before, later = heir.budget(), stream(slice(2000, 3000))

    fail_halfway(heir, later)

    assert heir.budget().vault_bits == before.vault_bits > 0
    assert heir.budget().spent == before.spent
    assert heir.refresh(**later).budget().vault_bits == 0


@pytest.mark.parametrize("source_moves_on", [False, True])
def test_after_a_refresh_fails_halfway_the_old_edition_inherits_in_full(
    seal, client, name, stream, fail_halfway, source_moves_on
):
    source = seal(**stream(slice(0, 2000)))
    certify(source, stream(slice(0, 2000)))
    source = source.refresh(**stream(slice(1000, 3000)))
    heir = client.seal(name, **stream(slice(1500, 2500)))
    before = heir.budget().spent

    for _ in range(2):
        fail_halfway(heir, stream(slice(2000, 3000)))
    if source_moves_on:
        source = source.refresh(**stream(slice(1000, 3000)))
    since = search(source, stream(slice(1000, 3000))["labels"])

    assert heir.budget().spent == pytest.approx(before + since)
    assert verification.verify(heir).ok


def test_a_later_holdout_inherits_only_since_its_rows_came(seal, client, name, stream):
    first = seal(**stream(slice(0, 2000)))
    search(first, stream(slice(0, 2000))["labels"])
    second = first.refresh(**stream(slice(1000, 3000)))
    since = search(second, stream(slice(1000, 3000))["labels"])

    assert client.seal(name, **stream(slice(2000, 3000))).budget().spent == pytest.approx(since)


def test_holders_tell_current_rows_from_those_that_left(seal, client, stream):
    holdout = seal(**stream(slice(0, 2000))).refresh(**stream(slice(500, 2500)))
    file = stream(slice(0, 3000))

    [found] = client.holders(file["labels"], keys=file["ids"])
    holdout.retire()
    [retired] = client.holders(file["labels"], keys=file["ids"])

    assert (found.holdout, found.complete, found.retired) == (holdout, True, False)
    assert np.flatnonzero(found.held).tolist() == list(range(500, 2500))
    assert np.flatnonzero(found.former).tolist() == list(range(500))
    assert (retired.retired, retired.held.sum(), retired.former.sum()) == (True, 0, 2500)
    assert client.holders(file["labels"][::-1], keys=file["ids"]) == []
    assert next(client.audit(kind="lookup", newest_first=True)).details["rows"] == 3000


def test_a_refresh_erases_sealed_attributes_only_if_it_is_told_to(seal, stream, rng):
    holdout = seal(**stream(slice(0, 2000)), attributes={"region": rng.integers(0, 3, 2000)})

    with pytest.raises(InvalidRequest, match=r"attributes \['region'\], which this would erase"):
        holdout.refresh(**stream(slice(0, 2500)))

    assert holdout.refresh(**stream(slice(0, 2500)), attributes={}).description.columns == []
