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
from tests.support.overlaps import forget_sealed_rows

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
    np.testing.assert_allclose(found["p_value"][:4], expected.pvalue, rtol=0.1)
    np.testing.assert_allclose(found["effect"][:4], expected.statistic, atol=1e-3)
    assert list(found["discovery"][:4]) == list(multipletests(expected.pvalue, method="fdr_bh")[0])


def test_each_group_has_its_own_aggregate_and_only_linear_ones_are_exact(table, frame):
    nested = {"habits": GROUPS}

    grid = table.explore("mood", "habits", hierarchy=nested, aggregate={"sleep": "max"}, max_rows=2)

    highest = frame[GROUPS["sleep"]].max(axis=1).corr(frame["mood"])
    assert grid.factors == ["sleep", "sport"]
    assert grid.rounded[:, 0].tolist() == [True, False]
    assert highest - 0.4 < grid.effect[0, 0] < highest + 0.1
    assert grid.effect[1, 0] == pytest.approx(
        frame.eval("walks + swims").corr(frame["mood"]), abs=1e-3
    )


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
    assert mixed.effect[0, 0] == pytest.approx(frame["walks"].corr(frame["mood"]), abs=1e-3)
    assert table.infer("mood", features=["hours", *singling]).features == 1
    assert "Secret" not in str([table.description, *table.audit()])


def test_a_few_gaps_are_filled_and_many_bring_decoys(client, name, frame):
    frame.loc[3, "mood"] = frame.loc[:30, "hours"] = frame.loc[7, "tired"] = None
    table = client.seal_table(name, frame)

    grid = table.explore("mood", ["hours", "rested"])

    assert table.describe().set_index("variable").loc["mood", "missing"] == 1
    assert grid.rounded[:, 0].tolist() == [True, False]
    assert grid.effect[1, 0] == pytest.approx(frame["rested"].corr(frame["mood"]), abs=0.05)
    assert (table.infer("mood").rows, table.permutation_test("tired").rows) == (120, 119)
    with pytest.raises(InvalidRequest, match="missing in over 5%"):
        table.infer("hours")


def test_an_exploration_shows_the_same_noise_each_time_and_marks_its_groups(table):
    grid = table.explore("mood", hierarchy=GROUPS, aggregate="max")

    opened = grid.expand("sport").to_frame().set_index("factor")

    assert opened.loc["sleep", "p_value"] == pytest.approx(grid.p_value[0, 0])
    assert opened.index[opened["factor_is_group"]].tolist() == ["sleep"]
    assert not opened["outcome_is_group"].any()


def test_a_finding_that_rests_on_one_extreme_row_is_withheld(client, name, rng):
    x, y = rng.normal(size=(2, 300))
    x[0] = y[0] = 14

    result = client.seal_table(name, {"x": x, "y": y}).infer("y")

    assert result.discovery.tolist() == [False]
    assert "skew" in result.to_frame()["withheld"][0]
    assert "Withheld: It is significant only if" in str(result)


def test_groups_are_the_unit_of_every_analysis(client, name, rng):
    patient = rng.permutation(np.arange(1_200) // 30)
    level = np.resize([-1.0, 1.0], 40)
    ill = (level > 0) ^ (np.arange(40) < 16)
    columns = {"dose": (level + 0.1 * rng.normal(size=40))[patient], "ill": ill[patient]}
    columns["ward"] = np.where(patient < 2, "Secret", np.where(patient < 20, "a", "b"))

    table = client.seal_table(name, columns, groups=patient)

    assert table.description.groups == 40
    assert "Secret" not in str(table.description)
    assert table.explore("ill", "dose").p_value.item() > 0.05
    assert not table.infer("ill", features="dose").discovery.any()
    assert np.ptp(table.permutation_test("ill", "dose").null_errors) > 0.2
    assert stats.pearsonr(columns["dose"], columns["ill"]).pvalue < 1e-9
    with pytest.raises(InvalidRequest, match="4 groups, too few"):
        client.seal_table(f"{name}-few", columns, groups=patient % 4)


@pytest.mark.parametrize(
    "change", [lambda f: f, lambda f: f[f.columns[::-1]], lambda f: f[1:], lambda f: f[::-1]]
)
def test_a_table_that_is_sealed_again_inherits_what_is_spent(service, client, name, rng, change):
    forget_sealed_rows(service)
    frame = pd.DataFrame(rng.normal(size=(99, 3)), columns=list("abc"))
    first = client.seal_table(name, frame, budget_alpha=0.2)
    first.infer("a", alpha=0.1)

    again = client.seal_table(f"{name}-again", change(frame), budget_alpha=0.2)

    assert again.budget().spent == 0.1
    first.infer("b", alpha=0.1)
    with pytest.raises(BudgetExhausted):
        again.explore("c")


def test_the_same_data_get_the_same_noise(client, table, frame):
    again = client.seal_table(f"{table.name}-again", frame)

    pd.testing.assert_frame_equal(table.infer("mood").to_frame(), again.infer("mood").to_frame())
