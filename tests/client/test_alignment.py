"""Predictions are scored as their author meant them, or refused before any charge."""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest

from holdoutguard import InvalidRequest
from holdoutguard.inputs.alignment import Aligner
from holdoutguard_core import wire
from holdoutguard_core.inputs.ids import RowIds, to_keys
from holdoutguard_core.inputs.predictions import PredictionFormat, digest
from tests.support.helpers import Http

ROWS = 60
CHANCES = np.arange(1, ROWS + 1) / 64
MASK = np.arange(ROWS) % 3 == 1
SHUFFLE = np.random.default_rng(0).permutation(ROWS)


def aligner(takes="scores", classes=(0, 1), *, ids=None, positive=1, search=False):
    expected = PredictionFormat(takes, ROWS, list(classes), positive, 20 if search else None)
    row_ids = ids is not None and RowIds(to_keys(ids))
    return Aligner(
        expected, (row_ids and (lambda: row_ids)) or None, (lambda: MASK) if search else None
    )


@pytest.mark.parametrize(
    ("classes", "name"),
    [
        ((0, 1), 0),
        ((0, 1), "0"),
        ((0, 1), "proba_0"),
        ((0, 1), "p0"),
        ((0, 1), "P(class=0)"),
        ((0, 1), "prob_negative"),
        ((1, 2), "1"),
        ((1, 2), "V1"),
        ((-1, 1), "p_-1"),
        ((False, True), "probFalse"),
        (("no", "yes"), "No_probability"),
        (("no", "yes"), "proba_0"),
        (("kept", "lost"), "not_lost"),
        (("not spam", "spam"), "p_not_spam"),
        (("<=50K", ">50K"), "p_<=50K"),
    ],
)
def test_a_lone_column_that_may_be_for_the_other_class_is_refused(classes, name):
    column = pd.Series(CHANCES, name=name)

    for given in (column, pl.Series(str(name), CHANCES), pd.DataFrame({str(name): column})):
        with pytest.raises(InvalidRequest, match=r"could be for the class .* `classes=`"):
            aligner(classes=classes).one(given)
    assert np.array_equal(aligner(classes=classes).one(column, classes=classes[:1]), -CHANCES)


@pytest.mark.parametrize(
    ("classes", "name"),
    [
        ((0, 1), "1"),
        ((0, 1), "proba_1"),
        ((0, 1), "model_10"),
        ((0, 1), "column_0"),
        ((0, 1), "notability"),
        ((-1, 1), "p_1"),
        (("no", "yes"), "0"),
        (("no", "yes"), "YES"),
        (("not spam", "spam"), "p_spam"),
        (("<=50K", ">50K"), "p_>50K"),
    ],
)
def test_any_other_lone_column_is_for_the_positive_class(classes, name):
    assert np.array_equal(aligner(classes=classes).one(pd.Series(CHANCES, name=name)), CHANCES)


@pytest.mark.parametrize(
    ("classes", "names"),
    [
        ((1, 2), ["0", "1"]),
        ((0, 1), ["0", "1"]),
        (("a", "b"), ["column_0", "column_1"]),
        (("no", "yes"), ["P(No)", "P(Yes)"]),
    ],
)
def test_two_columns_are_matched_by_name_or_by_number(classes, names):
    frame = pl.DataFrame(np.c_[1 - CHANCES, CHANCES], schema=names)

    assert np.array_equal(aligner(classes=classes).one(frame), CHANCES)


@pytest.mark.parametrize("classes", [(1, 0), (0, 1, 2)])
def test_numbers_that_may_be_positions_or_classes_are_refused(classes):
    frame = pd.DataFrame({"0": 1 - CHANCES, "1": CHANCES})

    with pytest.raises(InvalidRequest, match="could be positions"):
        aligner(classes=classes).one(frame)


@pytest.mark.parametrize("first", [CHANCES * 9 - 4, np.arange(ROWS), CHANCES.round()])
def test_a_first_column_of_logits_ids_or_labels_is_never_dropped(first):
    with pytest.raises(InvalidRequest, match="softmax"):
        aligner().one(np.c_[first, CHANCES])


@pytest.mark.parametrize("takes", ["scores", "probabilities"])
def test_pos_label_says_whose_a_bare_column_is_and_survives_the_wire(takes):
    first = aligner(takes, positive=0)

    checked = first.one(CHANCES)

    assert np.array_equal(checked, aligner(takes).one(CHANCES, classes=[0]))
    assert np.array_equal(checked, first.one(np.c_[CHANCES, 1 - CHANCES]))
    assert np.array_equal(checked, first.one(first.sendable(checked)))
    assert np.array_equal([checked] * 2, first.many(first.sendable(np.stack([checked] * 2))))


def test_turning_scores_round_keeps_the_smallest_apart():
    assert len(set(aligner().one(CHANCES * 1e-30, classes=[0]))) == ROWS


@pytest.mark.parametrize("takes", ["scores", "probabilities"])
def test_ordinary_probabilities_pass(takes, rng):
    exact, nine = rng.dirichlet(np.full(9, 0.3), ROWS), aligner(takes, range(9))
    exact[0] = np.eye(9)[0]
    over = exact.astype(np.float32)
    over[0, 0] = np.nextafter(np.float32(1), np.float32(2))
    with warnings.catch_warnings(action="ignore"):
        matrix = np.matrix(exact)

    for given in (exact.round(2), over, matrix, pl.DataFrame(exact), pl.Series(exact), list(exact)):
        checked = nine.one(given)
        assert np.allclose(checked, exact, atol=0.03)
        assert checked.max() == 1
        assert np.abs(checked.sum(axis=1) - 1).max() <= 0.011
        assert np.array_equal(nine.one(checked), checked)
    with pytest.raises(InvalidRequest, match="do not sum to 1"):
        nine.one(exact * 0.9)
    with pytest.raises(InvalidRequest, match="when sealing"):
        aligner(takes, range(8)).one(exact, classes=range(9))


def test_a_column_vector_of_lists_passes_and_a_masked_cell_is_missing():
    codes = np.arange(ROWS) % 3

    assert np.array_equal(aligner("labels", range(3)).one(codes[:, None].tolist()), codes)
    with pytest.raises(InvalidRequest, match="row 1: it is missing"):
        aligner("values", ()).one(np.ma.array(CHANCES, mask=MASK))


@pytest.mark.parametrize(
    ("sealed", "sent"),
    [
        (int, "{:06}".format),
        (int, float),
        (int, lambda n: "1e+05" if n == 100_000 else f"{n}.0"),
        (str, int),
        (lambda n: n + 13 * 10**17, lambda n: str(n + 13 * 10**17)),
        (lambda n: str(n + 10**23), lambda n: n + 10**23),
        (lambda n: f"{n}.5", lambda n: n + 0.5),
        (lambda n: "0" * (n % 2) + str(n // 2),) * 2,
    ],
)
def test_ids_match_however_their_numbers_are_written(sealed, sent):
    numbers = np.arange(99_970, 99_970 + ROWS)
    by_id = aligner(ids=list(map(sealed, numbers.tolist())))

    checked = by_id.one(CHANCES[SHUFFLE], ids=list(map(sent, numbers[SHUFFLE].tolist())))

    assert np.array_equal(checked, CHANCES)


@pytest.mark.parametrize("wrong", ["5.5", "1_0", "1e999999", "nan", "inf", "9" * 19, ""])
@pytest.mark.parametrize("row", [3, 50])
def test_text_that_spells_no_id_is_refused_with_its_row(wrong, row):
    ids = list(map(str, range(ROWS)))
    ids[row] = wrong

    with pytest.raises(InvalidRequest, match=f"row {row}: the holdout has no id"):
        aligner(ids=list(range(ROWS))).one(CHANCES, ids=ids)


@pytest.mark.parametrize(
    "predictions",
    [
        pd.Series(CHANCES).iloc[SHUFFLE],
        pd.Series(CHANCES)[::-1].to_frame(),
        pd.DataFrame({"ID": SHUFFLE, "p": CHANCES}),
        pl.DataFrame({"id": SHUFFLE + 500, "p": CHANCES}),
        dict(zip(SHUFFLE.tolist(), CHANCES, strict=True)),
    ],
)
def test_ids_are_refused_if_the_holdout_has_none(predictions):
    with pytest.raises(InvalidRequest, match=r"without ids|has no ids"):
        aligner().one(predictions)


def test_an_index_from_elsewhere_is_not_ignored_in_silence():
    with pytest.warns(UserWarning, match="index cannot be matched"):
        assert np.array_equal(aligner().one(pd.Series(CHANCES, SHUFFLE * 3)), CHANCES)
    with warnings.catch_warnings(action="error"):
        aligner().one(pd.DataFrame({"id": np.arange(1, ROWS + 1), "p": CHANCES}))
        aligner(search=True).one(pd.Series(CHANCES)[MASK])


def test_no_ids_are_dropped_beside_others():
    by_id, series = aligner(ids=list(range(ROWS))), pd.Series(CHANCES).iloc[SHUFFLE]

    assert np.array_equal(by_id.many(pd.DataFrame([series] * 2)), [CHANCES] * 2)
    assert np.array_equal(by_id.many([series, series[::-1], CHANCES]), [CHANCES] * 3)
    with pytest.raises(InvalidRequest, match="different orders"):
        by_id.one(series, ids=SHUFFLE[::-1])
    with pytest.raises(InvalidRequest, match="keys are its ids"):
        by_id.one(series.to_dict(), ids=SHUFFLE)
    with pytest.raises(InvalidRequest, match=r"'key' is neither .* `ids=`"):
        by_id.one(pd.DataFrame({"key": SHUFFLE, "1": CHANCES}))


def test_a_search_takes_all_rows_or_the_search_rows():
    ids = np.array([f"row {n}" for n in range(ROWS)])
    search, some = aligner(ids=ids, search=True), SHUFFLE[MASK[SHUFFLE]]

    for rows, given in [(..., None), (MASK, None), (SHUFFLE, ids[SHUFFLE]), (some, ids[some])]:
        assert np.array_equal(search.one(CHANCES[rows], given), CHANCES[MASK])
        assert np.array_equal(search.many(CHANCES[None, rows], given), CHANCES[None, MASK])
        assert np.array_equal(search.columns({"x": CHANCES[rows]}, given)["x"], CHANCES[MASK])
    with pytest.raises(InvalidRequest, match="row 0: the holdout's search part has no id 'row 0'"):
        search.one(CHANCES[:20], ids[:20])
    with pytest.raises(InvalidRequest, match="21 rows, but the holdout has 60, of which 20 are"):
        search.one(CHANCES[:21])
    with pytest.raises(InvalidRequest, match="20 rows, but the holdout has 60"):
        aligner().one(CHANCES[MASK])


def test_the_service_finds_the_search_rows_as_the_client_does(service, seal, rng):
    labels, ids = rng.integers(0, 2, 6000), rng.permutation(6000) + 10
    holdout, order = seal(labels, ids=ids, vault=0.6), rng.permutation(6000)
    mask = holdout.search_mask()
    guess, some = np.where(mask, labels, 1 - labels), order[mask[order]]
    http, run = Http(service.url, holdout.issue_token("json")), holdout.start_run()

    assert mask.sum() == holdout.search_rows < 6000
    for rows, given in [(..., None), (mask, None), (order, ids[order]), (some, ids[some])]:
        body = {"predictions": guess[rows].tolist(), "estimate": 0}
        body |= {} if given is None else {"ids": given.tolist()}
        reply = http("POST", f"/v1/holdouts/{holdout.name}/runs/{run.name}/queries", json=body)
        assert reply.json()["answers"][0]["value"] < 0.1
        assert run.query(guess[rows], 0, ids=given).value < 0.1


def test_answers_in_free_text_are_matched_exactly_and_travel_as_hashes():
    texts, answers = aligner("texts", ()), ["Paris", "paris", "", "42", "NA", "né"] * 10
    checked = texts.one(answers)
    frame = b"".join(wire.encode({"batch": texts.sendable(np.stack([checked] * 2))}))

    assert np.array_equal(checked, to_keys(answers))
    for container in (np.array, pd.Series, pl.Series, wire.Texts):
        assert digest(texts.one(container(answers))) == digest(checked)
    assert np.array_equal(texts.many(wire.decode(frame)["batch"]), [checked] * 2)
    assert digest(checked) != digest(checked + (1 << 40))
    for wrong in (42, None):
        with pytest.raises(InvalidRequest, match="row 59: it is not text"):
            texts.one([*answers[1:], wrong])
    with pytest.raises(InvalidRequest, match="not text"):
        texts.one(checked)


def test_polars_input_needs_neither_pandas_nor_pyarrow():
    program = """
import datetime, sys
sys.modules.update(pandas=None, pyarrow=None)
from holdoutguard import inputs
from holdoutguard.inputs.alignment import Aligner, PredictionFormat, RowIds
from holdoutguard_core.inputs.ids import to_keys
assert "polars" not in sys.modules
import polars as pl
by_id = Aligner(PredictionFormat("labels", 2, ["a", "b"]), lambda: RowIds(to_keys(["x", "y"])))
frame = pl.DataFrame({"id": ["y", "x"], "guess": ["a", "b"]})
days = frame.with_columns(guess=pl.Series([None, datetime.date(2020, 1, 2)]))
print(by_id.one(frame), by_id.many(frame), by_id.columns(days)["guess"].categories)
"""

    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)

    assert done.stdout == "[ True False] [[ True False]] ['2020-01-02']\n", done.stderr


def test_a_shared_index_is_matched_once_and_any_other_anew():
    row_ids, calls = RowIds(np.arange(ROWS)), []
    by_id = Aligner(PredictionFormat("values", ROWS, []), lambda: calls.append(1) or row_ids)
    index = pd.Index(SHUFFLE)

    found = [by_id.one(pd.Series(CHANCES[each], each)) for each in (index, index, index[::-1])]

    assert np.array_equal(found, [CHANCES] * 3)
    assert len(calls) == 2


def test_hashes_are_refused_wherever_text_is_not_expected(client, holdout):
    hashes, run = wire.Hashes(np.arange(2000)), holdout.start_run()
    queries, plain = f"/holdouts/{holdout.id}/runs/{run.name}/queries", np.zeros(2000, int)

    for path, body in [
        (queries, {"predictions": hashes}),
        (queries, {"candidates": hashes}),
        (queries, {"candidates": plain[None], "estimates": wire.Hashes(np.arange(1))}),
        (queries, {"predictions": plain, "ids": hashes}),
        ("/holdouts", {"name": "hashed", "labels": hashes}),
        ("/holdouts", {"name": "hashed", "labels": plain, "weights": hashes}),
    ]:
        with pytest.raises(InvalidRequest):
            client._transport.request("POST", path, body)


@pytest.mark.parametrize("kind", ["text", "first class", "three classes"])
def test_json_and_the_client_certify_the_same_predictions(service, seal, labels, rng, kind):
    three, chances = rng.integers(0, 3, 2000), 0.75 - labels / 2
    texts = [f"answer {number}" for number in range(2000)]
    truth, sealing, predictions, asked = {
        "text": (texts, {"task": "text"}, ["no idea", *texts[1:]], {"metric": "accuracy"}),
        "first class": (labels, {}, chances, {"metric": "neg_brier_score", "pos_label": 0}),
        "three classes": (three, {}, 0.1 + 0.7 * np.eye(3)[three], {"metric": "roc_auc"}),
    }[kind]
    holdout = seal(truth, **sealing)
    body = {"predictions": np.asarray(predictions).tolist(), **asked}

    http = Http(service.url, holdout.issue_token("json"))
    first = http("POST", f"/v1/holdouts/{holdout.name}/certificates", json=body).json()
    again = holdout.certify(predictions, **asked)

    assert (again.id, again.repeated) == (first["id"], True)
    assert again.value == pytest.approx(-0.0625 if kind == "first class" else 1, abs=0.02)
    answers = holdout.start_run(**asked).query_many([predictions] * 2, [again.value] * 2)
    assert answers[1].value == pytest.approx(again.value, abs=0.05)


def test_a_model_never_beats_itself():
    by_id, series = aligner(ids=list(range(ROWS))), pd.Series(CHANCES).iloc[SHUFFLE]
    frame = pd.DataFrame({"key": SHUFFLE, "p": CHANCES[SHUFFLE]})

    for pair in [(series, series.to_numpy()), (list(series), series.to_dict())]:
        with pytest.raises(InvalidRequest, match=r"Only one .* pass them as `ids=`"):
            by_id.with_baseline(*pair)
    for arguments in [
        (series, series.to_numpy(), series.index),
        (series, series[::-1]),
        (series.sort_index(), CHANCES),
        (frame, frame.p.to_numpy(), "key"),
    ]:
        assert np.array_equal(by_id.with_baseline(*arguments), [CHANCES] * 2)


def test_a_value_for_each_row_is_lined_up_like_a_baseline():
    by_id, series = aligner(ids=list(range(ROWS))), pd.Series(CHANCES).iloc[SHUFFLE]

    for arguments in [(series[::-1],), (series.to_dict(),), (list(series), SHUFFLE)]:
        assert np.array_equal(by_id.beside(series, *arguments), CHANCES)
    with pytest.raises(InvalidRequest, match="Only one"):
        by_id.beside(series, list(series))
