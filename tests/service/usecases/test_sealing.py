import re

import numpy as np
import pytest

from holdoutguard import (
    BudgetExhausted,
    Client,
    Conflict,
    HoldoutRetired,
    InvalidRequest,
    NotFound,
    UnsafeLabels,
)
from tests.support.helpers import with_error


@pytest.mark.parametrize(
    "classes", [["no", "yes"], [False, True], [3, 7], ["a", "b", "é"], list(range(300))]
)
def test_labels_of_every_kind_are_scored_as_themselves(seal, classes, rng):
    labels = [classes[code] for code in rng.permutation(3000) % len(classes)]

    holdout = seal(labels)

    assert (holdout.task, holdout.rows, holdout.classes) == ("classification", 3000, classes)
    assert holdout.certify(labels).value < 0.005


def test_a_holdout_is_listed_and_found_by_name_or_id(client, holdout):
    assert holdout in client.holdouts()
    assert client.holdout(holdout.name) == client.holdout(holdout.id) == holdout
    with pytest.raises(NotFound, match=r"no holdout or table 'absent\?'"):
        client.holdout("absent?")


def test_sorted_labels_are_sealed_only_on_the_record(client, name, labels):
    with pytest.raises(UnsafeLabels, match="sorted by their label") as refusal:
        client.seal(name, np.sort(labels))
    holdout = client.seal(name, np.sort(labels), override=refusal.value.check)

    assert next(holdout.audit()).details["overridden"] == ["order"]
    assert "gives labels away" in holdout.description.notices[0]


def test_ids_that_sort_the_labels_are_refused(client, name, labels):
    with pytest.raises(UnsafeLabels, match="ids"):
        client.seal(name, labels, ids=np.argsort(np.argsort(labels)))


@pytest.mark.parametrize("written", [int, "P{:05}".format, "row-{}-a".format])
def test_alternating_ids_are_refused_in_a_shuffled_sample(client, name, rng, written):
    numbers = rng.permutation(20_000)[:500]

    with pytest.raises(UnsafeLabels, match="last digits"):
        client.seal(name, numbers % 2, ids=[written(number) for number in numbers])


def test_related_rows_are_told_to_name_their_groups_and_then_seal(client, name, rng):
    groups = np.repeat(np.arange(400), 5)
    labels = rng.integers(0, 2, 400)[groups]

    with pytest.raises(UnsafeLabels, match="pass `groups`") as refusal:
        client.seal(name, labels, ids=range(2000))

    assert not re.search("shuffle|random|afresh", str(refusal.value), re.IGNORECASE)
    assert client.seal(name, labels, ids=range(2000), groups=groups).description.notices == []


@pytest.mark.parametrize(
    ("label_of", "message"),
    [
        (lambda group, row: row >= 1000, "Neighbouring groups"),
        (lambda group, row: group >= 500, "groups' names"),
        (lambda group, row: group % 2, "groups' names"),
        (lambda group, row: row % 2, "place in its group"),
    ],
)
def test_groups_that_give_the_labels_away_are_refused(client, name, rng, label_of, message):
    groups = np.repeat(rng.permutation(1000), 2)

    with pytest.raises(UnsafeLabels, match=message):
        client.seal(name, label_of(groups, np.arange(2000)), groups=groups)


def test_weights_that_encode_the_labels_are_refused(client, name, labels):
    with pytest.raises(UnsafeLabels, match="balanced_accuracy"):
        client.seal(name, labels, weights=1 + 4 * labels)


def test_the_same_labels_are_recognised_in_disguise_and_after_retirement(client, name, labels, rng):
    order, targets = rng.permutation(2000), rng.normal(size=50)
    client.seal(name, labels, ids=range(2000)).retire()
    client.seal(f"{name}-r", targets)

    for copy, ids in [
        (labels, None),
        (np.where(labels, "a", "b"), None),
        (labels[order], order),
        (targets[::-1], None),
    ]:
        with pytest.raises(UnsafeLabels, match=f"sealed before, as '{name}"):
            client.seal(f"{name}-2", copy, ids=ids)
    client.seal(f"{name}-3", rng.normal(size=50))
    again = client.seal(f"{name}-2", labels, override="duplicate")

    assert next(again.audit()).details["overlaps"] is True
    assert client.holdout(name).id in [*client.audit(kind="seal")][-1].details["overlaps"]


def test_a_name_is_taken_until_its_holdout_retires(client, service, name, labels):
    first = client.seal(name, labels)
    old = Client(service.url, first.issue_token("job")).holdout(name)
    run = old.start_run()
    run.query(labels, 0.0)
    with pytest.raises(Conflict, match="taken"):
        client.seal(name, labels[::-1])

    first.retire()
    second = client.seal(name, labels[::-1])

    for attempt in (lambda: run.query(labels, 0.0), lambda: old.certify(labels), old.start_run):
        with pytest.raises(HoldoutRetired):
            attempt()
    assert [entry.kind for entry in first.audit()] == [
        "seal",
        "token",
        "run",
        "query",
        "retire",
        "erasure",
    ]
    assert first.budget().status == "retired"
    assert client.holdout(name) == second
    assert second.certify(labels[::-1]).value < 0.005


def test_a_raised_budget_is_usable_at_once_and_logged(seal, labels):
    holdout = seal(labels, budget_bits=45, vault=0)
    run, wrong = holdout.start_run(), [with_error(labels, error) for error in (0.1, 0.9) * 10]
    with pytest.raises(BudgetExhausted):
        run.query_many(wrong, [0.5] * 20)

    holdout.set_budget(500)

    assert len(run.query_many(wrong, [0.5] * 20)) == 20
    assert next(holdout.audit(kind="budget")).details == {"before": 45, "after": 500}
    with pytest.raises(InvalidRequest, match="spent already"):
        holdout.set_budget(1)


def test_an_outlier_that_sets_the_cap_is_paid_for(seal, rng):
    holdout = seal(np.append(rng.random(500), 1e6), vault=0)

    assert holdout.budget().spent == next(holdout.audit()).cost_bits > 5


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"labels": [0, 1, None]}, "labels, row 2: it is missing"),
        ({"labels": [0.5, float("nan"), 1]}, "labels, row 1: it is missing"),
        ({"labels": [1]}, "at least 2 rows"),
        ({"labels": ["a", "a"]}, "two or more classes"),
        ({"labels": ["a", 1]}, "mix strings and numbers"),
        ({"labels": [[0], [1]]}, "row 0: it holds several values"),
        ({"labels": ["a", "b", "c"], "classes": ["a", "b"]}, "row 2: it is not in `classes`"),
        ({"labels": ["a", "b"], "task": "regression"}, "row 0: it is text"),
        ({"labels": [1e60, 0.5]}, "Rescale"),
        ({"labels": [0, 1], "ids": [4, 4]}, "ids, row 1: it repeats"),
        ({"labels": [0, 1], "ids": [4]}, "1 for 2 labels"),
        ({"labels": [0, 1], "weights": [1, -1]}, "weights, row 1: it is negative"),
        ({"labels": [0, 1], "attributes": {"age": [1]}}, "column 'age': it has 1 rows"),
        ({"labels": [0, 1], "name": "a b"}, "name: Use up to 64"),
        ({"labels": [0, 1], "name": "a\n"}, "name: Use up to 64"),
        ({"labels": [0, 1], "budget": 5}, "'budget' is not a field"),
    ],
)
def test_bad_labels_are_refused_by_cause(http, name, body, message):
    response = http("POST", "/v1/holdouts", {"name": name} | body)

    assert response.status == 422
    assert message in response.json()["detail"]
    assert http("GET", f"/v1/holdouts/{name}").status == 404
