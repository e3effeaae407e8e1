from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pandas as pd
import polars as pl
import pytest

from holdoutguard import BudgetExhausted, Client, Forbidden, InvalidRequest, LimitExceeded
from holdoutguard.results.slices import Slices
from holdoutguard_core.labels import Labels
from holdoutguard_core.pricing import codes
from holdoutguard_core.pricing.slices import reprice
from holdoutguard_service.usecases.runs import slices
from holdoutguard_service.usecases.service import SealedCache

ROWS = 2_000
WORST = "age in [40, 50) and plan = pro"


@pytest.fixture
def people():
    """Five ages by five plans; `wrong` marks the errors, which gather in one cell."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": rng.integers(20, 70, ROWS),
            "plan": rng.choice(["basic", "plus", "pro", "team", None], ROWS),
            "mobile": rng.random(ROWS) < 0.5,
        }
    )
    inside = frame.age.between(40, 49) & (frame.plan == "pro")
    return frame, inside.to_numpy(), rng.random(ROWS) < np.where(inside, 0.75, 0.2)


@pytest.fixture
def seal(seal):
    """With no vault, unless a test asks for one, every row is a search row."""
    return lambda labels, **options: seal(labels, **{"vault": 0} | options)


@pytest.fixture
def frame(people):
    return people[0]


@pytest.fixture
def predictions(people, labels):
    return labels ^ people[2]


def test_the_slice_is_found_measured_charged_and_logged(holdout, predictions, people):
    frame, inside, wrong = people

    found = holdout.find_slices(predictions, frame)

    (worst,) = found
    assert str(worst) == WORST
    assert worst.conditions == (("age", ">=", 40), ("age", "<", 50), ("plan", "=", "pro"))
    assert (worst.size, worst.size_is_exact) == (inside.sum(), True)
    assert worst.loss == pytest.approx(wrong[inside].mean(), abs=0.015)
    assert found.overall_loss == pytest.approx(wrong.mean(), abs=0.003)
    entry = list(holdout.audit())[-1]
    assert (entry.kind, Slices.parse(entry.details)) == ("slices", found)
    assert entry.cost_bits == found.cost_bits == holdout.budget().spent
    assert codes.to_bits(reprice(entry.details, holdout.description.summary)) == found.cost_bits


def test_slices_count_the_search_rows_and_never_read_the_vault(seal, labels, predictions, people):
    frame, inside, _ = people
    holdout = seal(labels, vault=0.25, budget_bits=1_000)
    search = holdout.search_mask()
    spoiled = np.where(search, predictions, 1 - labels)

    found = holdout.find_slices(predictions, frame)

    assert [(str(each), each.size) for each in found] == [(WORST, (inside & search).sum())]
    assert holdout.find_slices(spoiled, frame) == found
    assert holdout.find_slices(predictions[search], frame[search]) == found
    assert holdout.find_slices(predictions, frame[search]) == found
    assert holdout.budget().spent == pytest.approx(4 * found.cost_bits)


def test_a_few_bad_customers_are_no_slice_once_their_rows_are_grouped(seal, labels):
    customer = np.arange(ROWS) // 20
    wrong, attributes = (customer % 5 == 0) | (customer < 3), {"branch": customer < 3}

    as_rows = seal(labels).find_slices(labels ^ wrong, attributes, min_size=30)
    grouped = seal(labels, groups=customer).find_slices(labels ^ wrong, attributes, alpha=0.01)

    assert (len(as_rows), len(grouped)) == (1, 0)


def test_sealed_attributes_are_read_once_even_if_the_cache_cannot_hold_them(monkeypatch, rng):
    read = Mock(return_value={f"x{each}": rng.random(ROWS) for each in range(20)})
    monkeypatch.setattr(slices, "sealed_columns", read)
    monkeypatch.setattr(slices, "search_labels", lambda _: Labels(np.zeros(ROWS)))
    session = Mock(ledger="h", service=Mock(cache=SealedCache()))

    counts = [len(slices._sealed_attributes(session)) for _ in range(3)]

    assert (counts, read.call_count) == ([20] * 3, 1)


def test_probabilities_may_be_those_of_the_first_class(holdout, labels, frame):
    of_one = np.abs(labels - np.where(frame.mobile, 0.45, 0.05))

    found = holdout.find_slices(1 - of_one, frame, "brier", pos_label=0)

    assert [str(each) for each in found] == ["mobile = True"]
    assert found[0].loss == pytest.approx(0.45**2, rel=0.03)


@pytest.mark.parametrize("metric", ["rmse", "r2"])
def test_a_function_of_a_mean_is_refused(seal, frame, rng, metric):
    with pytest.raises(InvalidRequest, match="Choose from mse, mae"):
        seal(rng.normal(size=ROWS)).find_slices(np.zeros(ROWS), frame, metric)


@pytest.mark.parametrize("classes", [["no", "yes"], [1, 2]])
def test_classes_need_not_be_zero_and_one(seal, labels, predictions, frame, classes):
    found = seal(np.take(classes, labels)).find_slices(np.take(classes, predictions), frame)

    assert [str(each) for each in found] == [WORST]


def test_an_array_s_columns_are_numbered_and_float32_reads_as_written(holdout, labels, rng):
    features = rng.choice(np.float32([0.1, 0.2, 0.3]), (ROWS, 3))

    found = holdout.find_slices(labels ^ (features[:, 1] < 0.15), features)

    assert [str(each) for each in found] == ["x1 = 0.1"]


@pytest.mark.parametrize("method", ["lattice", "tree"])
def test_rows_of_no_weight_form_no_slice(seal, labels, frame, method):
    ignored = frame.plan == "pro"
    holdout = seal(labels, weights=1.0 - ignored)

    assert not holdout.find_slices(labels ^ ignored, frame.assign(empty=None), method=method)


def test_noise_costs_one_bit(holdout, frame, rng):
    found = holdout.find_slices(rng.integers(0, 2, ROWS), frame)

    assert (list(found), found.cost_bits, found.overall_loss) == ([], 1, None)
    assert str(found).startswith("No slice of 30 search rows or more")
    assert found.to_frame().shape == (0, 6)


@pytest.mark.parametrize("method", ["lattice", "tree"])
@pytest.mark.parametrize("metric", ["accuracy", "log_loss", "brier", "mse", "mae"])
def test_every_row_loss_finds_where_values_are_missing(seal, labels, frame, rng, metric, method):
    miss = rng.uniform(0, np.where(frame.plan.isna(), 0.99, 0.55))
    predictions = np.abs(labels - miss)
    task = "regression" if metric in ("mse", "mae") else "classification"
    holdout = seal(labels, task=task, weights=rng.uniform(0.5, 2, ROWS))

    found = holdout.find_slices(
        predictions.round() if metric == "accuracy" else predictions, frame, metric, method=method
    )

    assert str(found[0]) == "plan is missing"
    assert found[0].loss > found.overall_loss
    details = list(holdout.audit())[-1].details
    assert codes.to_bits(reprice(details, holdout.description.summary)) == found.cost_bits


def test_a_few_impossible_rows_do_not_hide_a_slice_under_log_loss(holdout, labels, frame, rng):
    miss = np.where(frame.mobile, 0.45, 0.05)
    miss[rng.choice(ROWS, 60)] = 1.0
    predictions = np.abs(labels - miss)

    assert not holdout.find_slices(predictions, frame[["mobile"]], "log_loss", cap=10)
    assert str(holdout.find_slices(predictions, frame, "log_loss")[0]) == "mobile = True"


def test_sealed_attributes_are_searched_without_their_exact_sizes(seal, labels, people):
    frame, inside, _ = people
    holdout, predictions = seal(labels, attributes=frame[["age"]]), labels ^ inside

    (worst,) = holdout.find_slices(predictions, frame[["plan"]], bins=2, min_effect=2)

    assert str(worst) == WORST
    assert not worst.size_is_exact
    assert worst.size in (50, 70, 100)
    assert not holdout.find_slices(predictions, frame[["plan"]], sealed=[], min_effect=2)


def test_sealed_attributes_alone_suffice(seal, labels, people):
    frame, inside, _ = people
    holdout = seal(labels, attributes=frame)

    found = holdout.find_slices(labels ^ inside, sealed=["age", "plan"], min_effect=2)

    assert [str(each) for each in found] == [WORST]
    assert f"{found[0].size}+" in str(found)


def test_plain_json_gives_the_same_answer(seal, http, labels, predictions, frame):
    holdout = seal(labels, ids=np.arange(ROWS))
    backward = frame[::-1].astype(object).where(frame[::-1].notna(), None)
    body = {
        "predictions": predictions[::-1],
        "attributes": backward.to_dict("list"),
        "ids": list(backward.index),
    }

    reply = http("POST", f"/v1/holdouts/{holdout.name}/slices", body)

    assert Slices.parse(reply.json()) == holdout.find_slices(predictions, frame)


def test_rows_are_aligned_by_id_or_refused(seal, labels, predictions, frame, rng):
    holdout = seal(labels, ids=np.arange(ROWS), budget_bits=1_000)
    order = rng.permutation(ROWS)
    series, shuffled = pd.Series(predictions).iloc[order], frame.iloc[order]
    keyed = shuffled.reset_index(names="key")

    answers = [
        holdout.find_slices(series[::-1], shuffled),
        holdout.find_slices(predictions[order], shuffled, ids=order),
        holdout.find_slices(predictions[order], keyed, ids="key"),
        holdout.find_slices(series, pl.from_pandas(keyed.rename(columns={"key": "id"}))),
    ]

    assert [str(found[0]) for found in answers] == [WORST] * 4
    for ambiguous in [(predictions[order], shuffled), (series, shuffled.to_dict("series"))]:
        with pytest.raises(InvalidRequest, match="pass them as `ids=`"):
            holdout.find_slices(*ambiguous)


def test_a_retry_pays_once(holdout, predictions, frame):
    def ask(_):
        return holdout.find_slices(predictions, frame, idempotency_key="once")

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(ask, range(4)))

    assert answers == [answers[0]] * 4
    assert holdout.budget().spent == answers[0].cost_bits


def test_a_short_budget_is_refused_whatever_the_labels(seal, labels, predictions, frame):
    holdout = seal(labels, budget_bits=76)
    refusals = []
    for each in (predictions, labels):
        with pytest.raises(BudgetExhausted, match="k=2 fits") as refusal:
            holdout.find_slices(each, frame)
        refusals.append(refusal.value.to_problem())

    assert refusals[0] == refusals[1]
    assert holdout.budget().spent == 0
    assert str(holdout.find_slices(predictions, frame, k=2)[0]) == WORST


def test_an_auditor_may_not_search(service, holdout, predictions, frame):
    auditor = Client(service.url, holdout.issue_token("reader", role="auditor"))

    with pytest.raises(Forbidden):
        auditor.holdout(holdout.name).find_slices(predictions, frame)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"metric": "f1"}, "not a mean of one loss for each row"),
        ({"sealed": "salary"}, "No attribute 'salary' was sealed"),
        ({"sealed": []}, "nothing to slice by"),
        ({"attributes": {"age": np.arange(ROWS)}}, "both a sealed attribute and one of yours"),
        ({"attributes": {"x": [1, 2]}}, "2 rows, but the holdout has 2,000"),
        ({"attributes": ["age"]}, "`sealed=`"),
        ({"attributes": {"x": ["y" * 300, "n"] * 1_000}}, "characters in a value of 'x'"),
        ({"min_size": 20}, "protect individuals"),
        ({"min_size": 1, "sealed": []}, "min_size"),
        ({"min_size": 1_500}, "Lower min_size"),
        ({"max_depth": 5}, "max_depth"),
        ({"correction": "none"}, "bonferroni, bh, alpha_investing"),
        ({"alpha": float("nan")}, "alpha"),
    ],
)
def test_bad_requests_name_their_cause_and_cost_nothing(seal, labels, frame, arguments, cause):
    holdout = seal(labels, attributes=frame[["age"]])

    with pytest.raises(InvalidRequest, match=cause):
        holdout.find_slices(labels, **arguments)

    assert holdout.budget().spent == 0


def test_too_wide_a_search_is_refused(holdout, labels, rng):
    wide = pd.DataFrame(rng.random((ROWS, 80)))

    with pytest.raises(LimitExceeded, match="Lower max_depth"):
        holdout.find_slices(labels, wide, max_depth=3)


def test_results_print_convert_and_plot_with_text_kept_as_text(holdout, labels, tmp_path):
    odd = np.where(np.arange(ROWS) < 200, "$\\oops$\x1b[31m", "plain")
    found = holdout.find_slices(labels ^ (odd != "plain"), {"note": odd})

    ax = found.plot()
    ax.figure.savefig(tmp_path / "slices.png")

    assert "\x1b" not in str(found)
    assert found.to_frame()[["slice", "size", "loss"]].to_numpy().tolist() == [
        [f"note = {odd[0]}", 200, 1.0]
    ]
    assert [bar.get_width() for bar in ax.patches] == [1.0]


@pytest.mark.parametrize(
    ("metric", "loss"),
    [
        ("error:threshold=0.2,pos_label=0", 1),
        ("cost:threshold=0.2,pos_label=0,matrix=[[0,1],[8,0]]", 8),
    ],
)
def test_a_metrics_parameters_set_the_loss_of_a_slice(holdout, labels, cli, metric, loss):
    shop = np.resize(list("abcd"), len(labels))
    hard = (shop == "a") & (labels == 1)
    chance_of_0 = np.where(hard, 0.3, 1.0 - labels)

    found = holdout.find_slices(chance_of_0, {"shop": np.where(hard, "hard", shop)}, metric)

    assert (str(found[0]), found[0].loss) == ("shop = hard", pytest.approx(loss, rel=0.1))
    assert cli("verify", holdout.name).exit_code == 0


def test_a_signed_metric_has_no_worst_slices(holdout, labels):
    with pytest.raises(InvalidRequest, match="cannot rank"):
        holdout.find_slices(labels, {"shop": labels}, "bias")
