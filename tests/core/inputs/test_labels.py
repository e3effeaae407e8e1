"""What is inferred from labels, and what gives them away."""

import numpy as np
import pytest

from holdoutguard_core import label_facts, label_leaks
from holdoutguard_core.inputs.labels import read_labels
from holdoutguard_core.labels import Labels


def describe(values, **options):
    labels, classes = read_labels(values, options.get("weights"), None, options.get("classes"))
    return label_facts.describe(
        labels, len(classes), declared="classes" in options, cap=options.get("cap")
    )


@pytest.mark.parametrize(
    ("values", "classes"),
    [
        (["b", "a", "b"], ["a", "b"]),
        ([True, False], [False, True]),
        ([1.0, 0.0, 1.0], [0, 1]),
        ([5, 9, 7] * 4, [5, 7, 9]),
        (list(range(50)) * 4, list(range(50))),
        ([0.5, 1.5, 0.5], []),
        ([151, 75, 141, 206], []),
        (list(range(0, 300, 3)) * 4, []),
    ],
)
def test_task_and_classes_are_inferred(values, classes):
    found = read_labels(values, None, None, None)[1]

    assert found == classes
    assert list(map(type, found)) == list(map(type, classes))


@pytest.mark.parametrize(
    ("counts", "budget"),
    [((5000, 5000), 800), ((48, 52), 250), ((9900, 100), 312.5), ((990, 10), 250)],
)
def test_the_default_budget_is_capped_by_half_the_entropy(counts, budget):
    assert describe(np.repeat([0, 1], counts)).default_budget == budget


def test_the_description_does_not_count_the_positives():
    assert len({repr(describe(np.repeat([0, 1], (2000 - n, n)))) for n in range(800, 1200, 7)}) == 1


def test_the_description_does_not_show_the_extreme_targets(rng):
    targets = rng.uniform(100, 180, 500)

    assert describe(targets) == describe(targets + 3.21)
    assert describe(targets).summary.loss_cap == 100


def test_a_description_that_hinges_on_one_row_is_charged(rng):
    for values, options in [
        (["a", "b"] * 100 + ["c"], {}),
        (["a", "b"] * 100, {"classes": ["a", "b", "c"]}),
        (np.append(rng.random(200), 1e6), {}),
    ]:
        assert label_facts.sealing_price(201, describe(values, **options).revealing) > 5_000_000
    assert describe(np.append(rng.random(200), 1e6), cap=5).revealing == {}


@pytest.mark.parametrize("rows", [12, 40, 300, 5000])
@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.99, 0.01), (0.1,) * 10])
def test_shuffled_labels_are_not_taken_for_sorted(rows, shares, rng):
    draws = (rng.choice(len(shares), rows, p=shares) for _ in range(200))

    assert sum(label_leaks.order_gives_away(label_leaks.symbols(each)) for each in draws) <= 1


@pytest.mark.parametrize(
    "values",
    [
        np.repeat([0, 1], 15),
        np.repeat([2, 0, 1], 50),
        np.repeat([0, 1], (990, 10)),
        np.tile([0, 1, 2], 50),
        np.tile(np.repeat([0, 1], 25), 4),
        np.linspace(0, 1, 60),
    ],
)
def test_sorted_cyclic_and_blocked_labels_are_caught(values):
    assert label_leaks.order_gives_away(label_leaks.symbols(values))


def test_class_weights_are_caught_and_survey_weights_are_not(rng):
    labels = rng.integers(0, 2, 1000)

    assert label_leaks.weights_give_away(labels, 1.0 + 3 * labels)
    assert label_leaks.weights_give_away(labels, labels + rng.random(1000))
    assert not label_leaks.weights_give_away(labels, 0.2 * labels + rng.random(1000))


@pytest.mark.parametrize(("numbered", "charged"), [(False, 4), (True, 2)])
def test_gaps_in_numbered_classes_count_against_the_vault_once(numbered, charged):
    search = Labels(np.repeat([0, 2, 5], 50))

    described = label_facts.describe(
        search, 7, declared=False, cap=None, vault_rows=300, numbered=numbered
    )

    assert described.revealing["vault_classes"] == charged


@pytest.mark.parametrize(("vault_rows", "budget"), [(0, 461.9), (6666, 3000)])
def test_a_vault_allows_a_larger_budget(vault_rows, budget):
    search = Labels(np.arange(3334) % 2)

    described = label_facts.describe(search, 2, declared=False, cap=None, vault_rows=vault_rows)

    assert described.default_budget == budget
