"""Whatever holds the predictions, they reach the service as the same rows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdoutguard import InvalidRequest, run
from holdoutguard_core import wire
from holdoutguard_core.inputs import arrays
from holdoutguard_core.inputs.classes import match_classes
from tests.support.helpers import with_error

CONTAINERS = {
    "list": lambda values: values.tolist(),
    "list of numpy scalars": list,
    "tuple": lambda values: tuple(values.tolist()),
    "array": np.asarray,
    "object array": lambda values: values.astype(object),
    "strided array": lambda values: np.repeat(values, 2)[::2],
    "column vector": lambda values: values[:, None],
    "series": pd.Series,
    "nullable series": lambda values: pd.Series(values).convert_dtypes(),
    "categorical": lambda values: pd.Series(values, dtype="category"),
    "frame": lambda values: pd.DataFrame({"prediction": values}),
    "polars series": pl.Series,
    "polars frame": lambda values: pl.DataFrame({"prediction": values}),
}


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize("kind", ["strings", "integers", "booleans", "floats"])
def test_any_container_serves_for_labels_and_predictions(seal, container, kind, rng):
    codes = rng.integers(0, 3, 120)
    values = {
        "strings": np.array(["x", "y", "z"])[codes],
        "integers": codes,
        "booleans": codes > 0,
        "floats": rng.normal(size=120),
    }[kind]

    holdout = seal(container(values))

    assert holdout.certify(container(values)).value < 0.05
    assert holdout.digest(container(values)) == holdout.digest(values)


@given(
    st.sampled_from(
        [
            [0, 1],
            [1, 0],
            [False, True],
            [0, 1, 2],
            [2, 5, 1],
            list(range(300)),
            ["a", "bb", "c"],
            ["quiet", "loud"],
            ["aa", "ab", "ba"],
            list("abcdefgh"),
        ]
    ),
    st.lists(st.integers(0, 299), min_size=1, max_size=20),
    st.sampled_from(
        [list, np.array, lambda items: np.array(items, object), lambda items: np.tile(items, 9000)]
    ),
    st.booleans(),
)
def test_fast_matching_equals_the_general_way(classes, picks, container, spoil):
    items = [classes[pick % len(classes)] for pick in picks]
    stranger = "q" if isinstance(classes[0], str) else -1
    values = container([*items, stranger] if spoil else items)

    fast = match_classes(values, classes)

    general = arrays.recode(arrays.to_categorical(values, "values"), classes).codes
    assert (general.min() < 0) == spoil == (fast is None)
    assert spoil or np.array_equal(fast, general)


@pytest.mark.parametrize("ids", [np.arange(500, 2500), np.array([f"c{n}" for n in range(2000)])])
def test_rows_are_aligned_by_whatever_carries_their_ids(seal, labels, ids, rng):
    holdout, order = seal(labels, ids=pd.Index(ids)), rng.permutation(2000)
    series = pd.Series(labels, ids).iloc[order]
    columns = {"id": ids[order], "prediction": labels[order]}

    digests = {
        holdout.digest(series),
        holdout.digest(series.to_frame()),
        holdout.digest(series.to_dict()),
        holdout.digest(labels[order], ids=ids[order]),
        holdout.digest(pd.DataFrame(columns)),
        holdout.digest(pl.DataFrame(columns)),
        holdout.digest(pl.DataFrame(columns).rename({"id": "key"}), ids="key"),
        holdout.digest(pl.Series(labels)),
    }

    assert digests == {holdout.digest(labels)}
    for batch, given_ids in [
        ([series] * 2, None),
        (pd.DataFrame({"a": series, "b": series}), None),
        (np.stack([labels[order]] * 2), ids[order]),
    ]:
        answers = holdout.start_run().query_many(batch, [0, 0], ids=given_ids)
        assert [answer.source for answer in answers] == ["estimate"] * 2


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (range(2000), "row 0: the holdout has no id 0"),
        ([7, 7, *range(9, 2007)], "row 1: it repeats"),
        (range(7, 2006), "1 of the holdout's are missing"),
    ],
)
def test_an_index_that_is_not_the_holdouts_is_refused(seal, labels, index, message):
    holdout = seal(labels, ids=range(7, 2007))

    with pytest.raises(InvalidRequest, match=message):
        holdout.certify(pd.Series(labels[: len(index)], index))


def test_a_default_index_is_not_mistaken_for_shuffled_ids(seal, labels, rng):
    truth = pd.Series(labels, rng.permutation(2000))
    holdout = seal(truth, ids=truth.index)

    with pytest.raises(InvalidRequest, match="default index"):
        holdout.certify(pd.Series(labels))
    assert holdout.certify(truth.sort_index()).value < 0.05


def test_probability_columns_are_matched_by_class(seal, rng):
    holdout = seal(rng.choice(["a", "b", "c"], 100))
    chances = rng.dirichlet([1, 1, 1], 100)
    chances[:, 1:] = np.column_stack([np.zeros(100), chances[:, 1:].sum(axis=1)])
    frame = pd.DataFrame(chances, columns=["a", "b", "c"])

    assert {
        holdout.digest(frame[["c", "a", "b"]], "log_loss"),
        holdout.digest(pl.from_pandas(frame[["b", "c", "a"]]), "log_loss"),
        holdout.digest(chances[:, [2, 0]], "log_loss", classes=np.array(["c", "a"])),
        holdout.digest(pd.DataFrame(chances), "log_loss"),
        holdout.digest(list(chances), "log_loss"),
    } == {holdout.digest(chances, "log_loss")}
    with pytest.raises(InvalidRequest, match="'d' is neither a class"):
        holdout.digest(frame.rename(columns={"c": "d"}), "log_loss")


def test_a_lone_column_is_the_positive_class_unless_it_is_named(seal, rng):
    holdout, yes = seal(rng.choice(["no", "yes"], 100)), rng.integers(0, 9, 100) / 8

    assert {
        holdout.digest(np.column_stack([1 - yes, yes]), "brier"),
        holdout.digest(pd.DataFrame({"yes": yes, "no": 1 - yes}), "brier"),
        holdout.digest(pd.Series(1 - yes, name="no"), "brier"),
        holdout.digest(1 - yes, "brier", classes=["yes", "no"]),
        holdout.digest(pd.DataFrame(yes), "brier"),
    } == {holdout.digest(yes, "brier")}


def test_weights_follow_the_labels_index(seal, labels, rng):
    weights = pd.Series(np.arange(2000) >= 1000, dtype=float)

    holdout = seal(pd.Series(labels), weights=weights.iloc[rng.permutation(2000)])

    assert holdout.certify(with_error(labels, 0.5)).value < 0.05


def test_a_large_batch_is_split_but_checked_whole_first(holdout, labels, monkeypatch):
    monkeypatch.setattr(run, "_BATCH_BYTES", 3 * holdout.search_rows)
    search, batch = holdout.start_run(), np.stack([labels] * 8)

    assert len(search.query_many(batch, np.zeros(8))) == 8
    assert [entry.answers for entry in holdout.audit(kind="query")] == [3, 3, 2]

    batch[7, 11] = 5
    with pytest.raises(InvalidRequest, match="candidate 7, predictions, row 11: 5 is not a class"):
        search.query_many(batch, np.zeros(8))
    with pytest.raises(InvalidRequest, match="candidate 7, estimate: nan"):
        search.query_many([labels] * 8, [0] * 7 + [np.nan])
    assert search.describe()["answers"] == 8


def test_two_classes_travel_as_bits(holdout, labels):
    aligner = holdout.aligner("error")

    frame = b"".join(wire.encode({"predictions": aligner.sendable(aligner.one(labels))}))

    assert len(frame) < 2000 / 8 + 128
    assert np.array_equal(wire.decode(frame)["predictions"].codes, labels)


def test_probabilities_sent_for_classes_are_told_to_choose_a_metric(holdout, labels):
    with pytest.raises(InvalidRequest, match="For probabilities, choose a metric"):
        holdout.certify(0.2 + 0.6 * labels)
    with pytest.raises(InvalidRequest, match=r"Predict one of 0, 1\.$"):
        holdout.certify(labels + 2.0)


def test_a_tables_groups_can_be_named_and_its_useless_columns_are(client, name, rng):
    columns = {"patient": np.arange(300) // 3, "dose": rng.normal(size=300), "site": ["a"] * 300}

    with pytest.warns(UserWarning, match="No analysis can use 'site"):
        table = client.seal_table(name, columns | {"pulse": rng.normal(size=300)}, groups="patient")

    assert (table.description.groups, "patient" in table.columns) == (100, False)


def test_a_search_for_slices_names_the_attributes_that_could_form_none(holdout, labels, rng):
    when = [f"2027-01-01 #{row}" for row in range(len(labels))]

    found = holdout.find_slices(labels, {"when": when, "age": rng.random(len(labels))})

    assert found.unused == ["when"]
    assert "Not searched: 'when'" in str(found)


def test_scores_of_the_wrong_class_are_pointed_out(holdout, labels, rng):
    scores = labels + rng.normal(size=len(labels))

    assert "pos_label" in str(holdout.certify(-scores, "roc_auc"))
    assert "pos_label" not in str(holdout.certify(scores, "roc_auc"))
