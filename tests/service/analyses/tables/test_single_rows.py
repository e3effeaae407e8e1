"""Each way to isolate a row, tried on two tables that differ only in whether row 0 is ill."""

from dataclasses import replace

import numpy as np
import pytest

from holdoutguard_service.analyses.tables.explore import ExplorationPlan, explore
from holdoutguard_service.analyses.tables.hierarchy import Hierarchy
from holdoutguard_service.analyses.tables.inference import Rule, infer
from holdoutguard_service.analyses.tables.permutation import permutation_test
from holdoutguard_service.analyses.tables.single_rows import protect
from holdoutguard_service.analyses.tables.variables import Variables

ROWS = 400
ROW = np.arange(ROWS)


def people(ill=0.0):
    """Row 0 alone has `a`, `b` and `c` together."""
    rng = np.random.default_rng(0)
    flags = 1.0 * (rng.random((5, ROWS)) < 0.2)
    flags[2, flags[0] * flags[1] == 1] = 0
    flags[:4, 0] = 1, 1, 1, ill
    columns = dict(zip(["a", "b", "c", "ill", "pad"], flags, strict=True))
    columns["salary"], columns["age"] = rng.normal(size=(2, ROWS))
    for name in "abc":  # the same flags, as the pattern of a column's gaps
        columns[f"only {name}"] = np.where(columns[name], rng.normal(size=ROWS), np.nan)
    columns["of a few"] = np.where((ROW == 0) | (columns["a"] == 0), columns["ill"], np.nan)
    return columns


def sealed(columns, secret="", groups=None):
    return protect(Variables.from_columns(columns, groups), secret)


def untestable(columns, groups=None):
    variables = sealed(columns, groups=groups)
    return [name for name in variables.names if variables.is_empty(name)]


def ask(variables, groups, aggregates, factor, outcome, question, **settings):
    factors = Hierarchy([factor], groups, aggregates)
    plan = ExplorationPlan(factors, Hierarchy([outcome], {}, {}), 1, 1, question=str(question))
    tests = explore(variables, replace(plan, **settings))[1]
    return tests.effect.item(), tests.p_value.item()


def separation(answer, questions=40):
    """How far apart the two tables' answers lie, in standard deviations of their noise."""
    healthy, ill = (
        np.array([answer(table, (value, each)) for each in range(questions)])
        for value in (0.0, 1.0)
        for table in [sealed(people(value))]
    )
    assert np.isfinite([healthy, ill]).all()
    return np.max(np.abs(ill.mean(axis=0) - healthy.mean(axis=0)) / healthy.std(axis=0))


ABC = ["a", "b", "c"]
FILTERS = {
    "min": ({"g": ABC}, {"g": "min"}, "g", "ill"),
    "padded": ({"g": ["h", "pad"], "h": ABC}, {"g": "max", "h": "min"}, "g", "ill"),
    "median": ({"g": ["h", "c"], "h": ["a", "b"]}, {"g": "min", "h": "median"}, "g", "ill"),
    "secret inside": ({"g": [*ABC, "ill"]}, {"g": "min"}, "g", "pad"),
    "in a mean": ({"g": ["h", "age"], "h": ABC}, {"g": "mean", "h": "min"}, "g", "ill"),
    "amplified": (
        {"g": ["h"], "h": [*ABC, "ill"]},
        {"g": "standardized_mean", "h": "min"},
        "g",
        "age",
    ),
    "skipped gaps": ({"g": ["only a", "only b", "only c"]}, {"g": "mean"}, "g", "ill"),
    "shared rows": ({}, {}, "only a", "of a few"),
}


@pytest.mark.parametrize("test", ["correlation", "means"])
@pytest.mark.parametrize("way", FILTERS)
def test_a_filter_does_not_read_a_row(way, test):
    assert separation(lambda table, asked: ask(table, *FILTERS[way], asked, test=test)) < 1.2


def test_the_whole_budget_in_cheap_questions_reads_a_row_no_better_than_in_dear_ones():
    def noise_of_the_mean(alpha):
        answers = [
            ask(table, *FILTERS["min"], each, test="means", alpha=alpha)[0] for each in range(60)
        ]
        return np.std(answers) * (ROWS + 0.5 / alpha) / np.sqrt(0.5 / alpha)

    table = sealed(people())

    assert [noise_of_the_mean(0.05), noise_of_the_mean(0.001)] == pytest.approx([1, 1], rel=0.4)


def test_the_fourth_moments_of_a_mean_of_flags_hide_their_product():
    table = sealed(people() | {"near": people()["a"] + people()["age"]})
    mean = ({"g": [*ABC, "ill"]}, {"g": "mean"}, "g", "near")

    effects, p_values = np.transpose([ask(table, *mean, each) for each in range(20)])

    assert np.ptp(effects) == 0
    assert len(set(p_values)) == 20


def test_asking_again_does_not_average_the_jitter_away():
    columns = people() | {"near": people()["a"] + people()["age"]}
    wrapped = {"g": ["a"]}, {"g": "mean"}, "g", "near"

    scores = np.array(
        [
            [np.log(ask(table, *wrapped, each)[1]) for each in range(12)]
            for table in (sealed(columns, str(secret)) for secret in range(12))
        ]
    )

    assert scores.mean(axis=1).std() > 0.6 * scores.std(axis=1).mean()


def test_a_model_s_widths_are_jittered_too():
    columns = people()
    x, y = np.array([columns[name] for name in ABC]), columns["salary"] + 2 * columns["a"]
    rule = Rule("forward", stop="fixed", steps=1)

    lows = [infer(x, y, rule, np.random.default_rng(each)).coefficients[0].low for each in range(9)]

    assert len(set(lows)) == 9


def test_a_search_s_errors_and_winner_do_not_read_a_row():
    def answer(table, asked):
        labels = np.isin(ROW, [1, 2, 3]) | (table.rows(["ill"])[0] * (ROW == 0) == 1)
        rng = np.random.default_rng([int(asked[0]), asked[1]])
        found = permutation_test(
            table.rows(ABC), labels, folds=2, permutations=19, alpha=0.05, rng=rng
        )
        return found.errors, found.p_value, sum(found.subset)

    assert separation(answer) < 1.2


@pytest.mark.parametrize("others", [0, 300])
@pytest.mark.parametrize("rows", [1, 4])
def test_of_two_columns_that_differ_in_a_few_rows_one_is_dropped(rows, others):
    rng, age = np.random.default_rng(1), people()["age"]
    noise = {f"x{each}": rng.normal(size=ROWS) for each in range(others)}
    columns = {
        "age": age,
        **noise,
        "months": 12 * np.where(rows > ROW, 5, age),
        "ill": people()["ill"],
    }

    assert untestable(columns) in (["age"], ["months"])


def test_a_sum_of_flags_that_leaves_one_row_loses_a_member():
    columns = {
        "north": ROW < 10,
        "south": (ROW >= 10) & (ROW < 30),
        "sales": (ROW > 0) & (ROW < 30),
    }

    assert len(untestable({**people(), **columns})) == 1


def test_a_flag_of_a_few_groups_is_dropped():
    groups = ROW // 10

    assert untestable(
        {"few": groups < 4, "enough": groups > 34, "age": people()["age"]}, groups
    ) == ["few"]


@pytest.mark.parametrize("shape", [(30, 25), (60, 300), (2_000, 40)])
def test_ordinary_columns_and_exact_copies_are_kept(shape):
    values = np.random.default_rng(2).normal(size=shape).T
    columns = {f"x{at}": each for at, each in enumerate(values)}
    columns |= {
        "copy": 3 * values[0],
        "total": values[1] + values[2],
        "five": np.arange(shape[0]) < 5,
    }

    assert untestable(columns) == []


def test_a_value_that_gaps_leave_alone_in_a_flag_gets_company():
    variables = sealed(people())

    assert np.count_nonzero(~np.isnan(variables.rows(["of a few"])[0, people()["a"] == 1])) >= 5


def test_one_covariance_does_not_spell_out_a_flag():
    rng = np.random.default_rng(3)
    salary, ill = rng.normal(size=18), 1.0 * (np.arange(18) % 2)
    guesses = np.arange(1 << 18)[:, None] >> np.arange(18) & 1
    guesses = guesses[guesses.sum(axis=1) == 9]
    correlations = (2 * guesses - 1) @ (salary - salary.mean()) / (18 * salary.std())

    def closer_than_the_truth(variables):
        effect = ask(variables, {}, {}, "salary", "ill", 0)[0]
        distances = np.abs(correlations - effect)
        return np.count_nonzero(distances < distances[(guesses == ill).all(axis=1)])

    columns = {"salary": salary, "ill": ill}
    assert closer_than_the_truth(Variables.from_columns(columns)) == 0
    assert np.median([closer_than_the_truth(sealed(columns, str(each))) for each in range(9)]) > 10
