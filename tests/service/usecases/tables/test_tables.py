from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from holdoutguard import (
    BudgetExhausted,
    Client,
    Forbidden,
    HoldoutRetired,
    InvalidRequest,
    LimitExceeded,
    NotFound,
)

GROUPS = {"sleep": ["hours", "rested"], "sport": ["walks", "swims"]}


def test_an_analyst_runs_every_analysis_on_the_defaults_and_the_log_explains_the_budget(
    service, table
):
    mine = Client(service.url, table.issue_token("ana")).table(table.name)

    grid = mine.explore("mood", hierarchy=GROUPS)
    results = [grid, grid.expand("sleep"), mine.infer("mood"), mine.permutation_test("tired")]

    assert [result.cost for result in results] == [0.05] * 4
    assert all(np.any(result.discovery) and len(result.to_frame()) for result in results)
    assert table.budget().remaining == 0.3
    assert [(entry.kind, entry.details["alpha"]) for entry in table.audit() if entry.cost] == [
        (kind, 0.05) for kind in ("exploration", "expansion", "inference", "permutation_test")
    ]


def test_a_flat_exploration_agrees_with_scipy_and_statsmodels(table, frame):
    numbers = ["hours", "rested", "walks", "swims"]
    expected = stats.pearsonr(frame[numbers], frame[["mood"]])

    found = table.explore("mood", [*numbers, "constant"], test="pearson").to_frame()

    assert found["testable"].tolist() == [True] * 4 + [False]
    np.testing.assert_allclose(found["p_value"][:4], expected.pvalue)
    np.testing.assert_allclose(found["effect"][:4], expected.statistic)
    assert list(found["discovery"][:4]) == list(multipletests(expected.pvalue, method="fdr_bh")[0])


def test_each_group_has_its_own_aggregate_and_only_linear_ones_are_exact(table, frame):
    nested = {"habits": GROUPS}

    grid = table.explore("mood", "habits", hierarchy=nested, aggregate={"sleep": "max"}, max_rows=2)

    highest = frame[GROUPS["sleep"]].max(axis=1).corr(frame["mood"])
    assert grid.factors == ["sleep", "sport"]
    assert grid.rounded[:, 0].tolist() == [True, False]
    assert highest - 0.03 < grid.effect[0, 0] < highest
    assert grid.effect[1, 0] == pytest.approx(frame.eval("walks + swims").corr(frame["mood"]))


def test_a_derived_hierarchy_can_be_expanded(table):
    grid = table.explore("mood", ["hours", "walks", "rested", "constant"], factor_clusters=3)

    assert grid.groups == {"hours +1": ["hours", "rested"]}
    assert grid.expand("hours +1").discovery[:2].all()


def test_the_same_question_again_is_free_even_with_no_budget_left(client, name, frame):
    table = client.seal_table(name, frame, budget_alpha=0.1)
    first = table.infer("mood"), table.permutation_test("tired")

    again = table.infer("mood"), table.permutation_test("tired")

    for before, after in zip(first, again, strict=True):
        pd.testing.assert_frame_equal(before.to_frame(), after.to_frame())
        assert after.cost == 0
    with pytest.raises(BudgetExhausted, match=r"0\.05 alpha"):
        table.infer("mood", method="forward")
    assert next(table.audit(newest_first=True)).kind == "refusal"


def test_racing_analysts_cannot_overspend(client, name, frame):
    table = client.seal_table(name, frame, budget_alpha=0.15)

    with ThreadPoolExecutor(8) as pool:
        asked = [pool.submit(table.infer, "mood", penalty=1 + i) for i in range(8)]

    assert sum(each.exception() is None for each in asked) == 3
    assert table.budget().spent == 0.15


def test_racing_expansions_share_one_wealth_and_one_charge(table):
    groups = {**GROUPS, "place": ["city"], "state": ["mood", "tired"]}
    grid = table.explore("state", hierarchy=groups)

    with ThreadPoolExecutor(4) as pool:
        costs = [result.cost for result in pool.map(grid.expand, groups)]

    final = table.exploration(grid.id)
    assert sorted(costs) == [0, 0, 0, 0.05]
    assert sorted(final.expanded) == sorted(groups)
    assert final.effect.shape == (8, 2)
    assert grid.expand("sleep").wealth == final.wealth
    assert table.explore("state", hierarchy=groups).factors == grid.factors
    assert table.exploration(grid.id).factors == final.factors


def test_a_retry_over_plain_json_gets_the_same_reply_and_pays_once(http, table):
    path, key = f"/v1/tables/{table.name}/explorations", {"Idempotency-Key": "once"}

    first, second = (http("POST", path, {"outcomes": ["mood"]}, headers=key) for _ in range(2))

    assert first.json() == second.json()
    assert first.json()["p_value"][first.json()["factors"].index("constant")] == [None]
    assert http("POST", path, {"outcomes": ["hours"]}, headers=key).status == 409
    assert table.budget().spent == 0.05


def test_tokens_and_retirement_work_as_for_holdouts(service, table):
    small = Client(service.url, table.issue_token("small", allowance_alpha=0.01)).table(table.name)
    auditor = Client(service.url, table.issue_token("eye", "auditor")).table(table.name)

    with pytest.raises(BudgetExhausted, match="token"):
        small.infer("mood")
    with pytest.raises(Forbidden):
        auditor.infer("mood")
    grid = small.explore("mood", alpha=0.01)
    table.retire()
    with pytest.raises(HoldoutRetired):
        table.exploration(grid.id)


def test_tables_and_holdouts_are_not_mistaken_for_each_other(client, http, table, holdout):
    on_holdout = http("POST", f"/v1/tables/{holdout.name}/inferences", {"outcome": "x"})
    on_table = http("POST", f"/v1/holdouts/{table.name}/certificates", {"predictions": [0] * 120})

    assert (on_holdout.status, on_table.status) == (422, 422)
    assert table in client.tables()
    with pytest.raises(InvalidRequest, match="is a holdout"):
        client.table(holdout.name)


WRONG = [
    ("explore", {"outcomes": "moood"}, "Did you mean 'mood'"),
    ("explore", {"outcomes": []}, "one or more names"),
    ("explore", {"outcomes": "mood", "factors": "mood"}, "a factor and an outcome"),
    ("explore", {"outcomes": "hours", "hierarchy": GROUPS}, "holds factors and outcomes"),
    ("explore", {"outcomes": "mood", "max_rows": 2}, "top level has 9"),
    ("explore", {"outcomes": "mood", "hierarchy": "cluster"}, "factor_clusters"),
    ("explore", {"outcomes": "mood", "aggregate": {"g": "max"}}, "is no group"),
    ("explore", {"outcomes": "mood", "algorithm": "data_overview", "correction": "holm"}, "rate"),
    ("explore", {"outcomes": "mood", "alpha": 1e-6}, "alpha"),
    ("infer", {"outcome": "city"}, "several levels"),
    ("infer", {"outcome": "constant"}, "untestable"),
    ("infer", {"outcome": "mood", "features": "constant"}, "No feature"),
    ("infer", {"outcome": "mood", "features": "mood"}, "is the outcome"),
    ("infer", {"outcome": "mood", "penalty": -1}, "penalty"),
    ("infer", {"outcome": "mood", "steps": 3}, "does not apply"),
    ("infer", {"outcome": "mood", "method": "forward", "stop": "fixed"}, "steps"),
    ("permutation_test", {"outcome": "mood"}, "binary outcome"),
    ("permutation_test", {"outcome": "tired", "permutations": 10}, "at least 19"),
]


def test_a_wrong_request_names_its_cause_and_costs_nothing(table):
    for method, options, message in WRONG:
        with pytest.raises(InvalidRequest, match=message):
            getattr(table, method)(**options)
    with pytest.raises(NotFound, match="no such exploration"):
        table.expand("0123", "sleep")

    assert table.budget().spent == 0


def test_a_wide_table_needs_sigma_and_too_much_work_is_refused(client, name, rng):
    values = rng.normal(size=(30, 3000))
    values[:, 0] = 3 * values[:, 2] + rng.normal(size=30)
    values[:, 1] = np.arange(30) % 2
    table = client.seal_table(name, pd.DataFrame(values))

    with pytest.raises(InvalidRequest, match="Pass `sigma`"):
        table.infer(0, features=range(2, 80))
    for ask in (
        lambda: table.explore(range(1500)),
        lambda: table.infer(0, sigma=1),
        lambda: table.permutation_test(1, range(2, 23)),
        lambda: table.permutation_test(1, range(2, 22)),
    ):
        with pytest.raises(LimitExceeded):
            ask()

    assert table.budget().spent == 0
    assert table.infer(0, features=range(2, 80), sigma=1).variable[0] == "2"


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({}, "at least 2 columns"),
        (dict.fromkeys("abcde", np.broadcast_to(np.int8(0), 4_000_001) > 0), "Too many values"),
        ({"a": [1, 2], "b": [1, 2]}, "10 rows"),
        ({"a": range(12), "b": [0] * 11 + [np.inf]}, "'b', row 11"),
        ({"a": range(12), "b": range(11)}, "11 rows, not 12"),
    ],
)
def test_a_table_that_cannot_be_analysed_is_not_sealed(client, name, columns, message):
    with pytest.raises(InvalidRequest, match=message):
        client.seal_table(name, columns)


def test_no_answer_names_or_reads_out_a_single_row(client, name, frame):
    frame["person"] = [f"Secret {i}" for i in range(len(frame))]
    frame["is_first"] = np.arange(len(frame)) == 0
    frame["flag"] = np.eye(len(frame))[0]
    table = client.seal_table(name, frame)
    singling = ["person", "is_first", "flag"]

    alone = table.explore("mood", singling)
    mixed = table.explore("mood", "g", hierarchy={"g": ["walks", *singling]})

    assert np.isnan(alone.effect).all()
    assert mixed.effect[0, 0] == pytest.approx(frame["walks"].corr(frame["mood"]))
    assert table.infer("mood", features=["hours", *singling]).features == 1
    assert "Secret" not in str([table.description, *table.audit()])


def test_gaps_are_handled_without_exposing_the_rows_that_have_them(client, name, frame):
    frame.loc[3, "mood"] = frame.loc[5, "hours"] = frame.loc[7, "tired"] = None
    table = client.seal_table(name, frame)

    assert table.describe().set_index("variable").loc["mood", "missing"] == 1
    assert table.explore("mood").rounded.all()
    assert table.infer("mood").rows == table.permutation_test("tired").rows == len(frame) - 6


def test_the_same_data_give_the_same_inference_and_the_log_names_the_twin(client, table, frame):
    twin = client.seal_table(f"{table.name}-again", frame)

    pd.testing.assert_frame_equal(table.infer("mood").to_frame(), twin.infer("mood").to_frame())
    assert next(twin.audit()).details["twin"] == table.name
