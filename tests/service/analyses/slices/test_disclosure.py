import json
from dataclasses import replace

import numpy as np
import pytest

from holdoutguard_core.description import LabelSummary
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.metrics.metric import Metric
from holdoutguard_core.metrics.scales import scale_for
from holdoutguard_core.pricing import codes
from holdoutguard_core.pricing.slices import price, worst_price
from holdoutguard_service.analyses.slices.attributes import (
    Condition,
    bin_attribute,
    bin_sealed_attribute,
)
from holdoutguard_service.analyses.slices.search import Finding, Options, SliceReporter, SliceSearch
from holdoutguard_service.analyses.slices.significance import Losses
from tests.support.slices_data import planted_errors, random_columns

ROWS = 2_000
FINDING = Finding((Condition("a", "=", 0.0),), 1, False, 437, 0.41, 0.63, 3e-6)


def prepare(sealed="", metric="error", **options):
    columns = random_columns(np.random.default_rng(0), ROWS)
    attributes = [
        bin_sealed_attribute(name, column)
        if name in sealed
        else bin_attribute(name, column, bins=5, min_size=30)
        for name, column in columns.items()
    ]
    search = SliceSearch(attributes, Options(**options))
    return (
        columns,
        search,
        SliceReporter(search, scale_for(Metric.parse(metric), LabelSummary(ROWS, ROWS, 2, 7.0))),
    )


def probability(report):
    return 2 ** -codes.to_bits(price(report))


@pytest.mark.parametrize("sealed", ["", "abcdefxy"])
@pytest.mark.parametrize("method", ["lattice", "tree"])
def test_the_probabilities_of_all_reports_sum_to_one(method, sealed):
    _, search, disclosure = prepare(sealed, method=method, k=3)
    base = replace(FINDING, sealed=bool(sealed))

    def distinct(field, exact, of=base):
        rounded = (disclosure.report([replace(of, **{field: x})], 0.2)["slices"][0] for x in exact)
        return {each[field] for each in rounded}

    # Count the answers that rounding can really give, not those that the code says it has.
    sizes = distinct("size", range(30, ROWS + 1)) if sealed else {base.size}
    sizes = [replace(base, size=size) for size in sizes]
    sweep = np.sin(np.linspace(0, np.pi / 2, 600)) ** 2
    losses = {each: len(distinct("loss", sweep, each)) for each in sizes}
    overall = len({disclosure.report([base], loss)["overall_loss"] for loss in sweep})
    figures = len(distinct("effect_size", np.linspace(0.45, 9, 300)))
    figures *= len(distinct("p_value", np.geomspace(1e-30, 0.049, 50)))
    opening = probability(disclosure.report([base], 0.2)) ** 2
    opening /= probability(disclosure.report([base, base], 0.2))
    one_slice = sum(
        ways * cells * figures * probability(disclosure.report([replace(each, depth=depth)], 0.2))
        for depth, ways in enumerate(search.choices, 1)
        for each, cells in losses.items()
    )

    some = sum(overall * opening * (one_slice / opening) ** count for count in (1, 2, 3))
    assert 0.999 < probability(disclosure.report([], 0.2)) + some <= 1 + 1e-9


@pytest.mark.parametrize("sealed", ["", "a"])
@pytest.mark.parametrize("metric", ["error", "log_loss", "mse"])
def test_no_report_costs_more_than_the_worst_case(metric, sealed):
    _, _, disclosure = prepare(sealed, metric)
    dearest = replace(FINDING, depth=2, size=ROWS - 30, sealed=bool(sealed))

    cost = price(disclosure.report([dearest] * 5, 0.2))

    assert 0.95 * worst_price(disclosure.code) < cost <= worst_price(disclosure.code)


def test_finding_nothing_costs_one_bit_and_says_nothing_else():
    _, _, disclosure = prepare()

    assert disclosure.report([], 0.2) == disclosure.report([], 0.7)
    assert price(disclosure.report([], 0.2)) == codes.UNIT


def test_the_price_follows_from_the_report_as_json():
    columns, search, disclosure = prepare("a")
    losses = Losses(planted_errors(np.random.default_rng(1), columns))

    report = disclosure.report(search.run(losses), losses.mean)

    assert len(report["slices"]) == 1
    assert price(json.loads(json.dumps(report))) == price(report)


def test_figures_leave_rounded():
    _, _, disclosure = prepare()
    nearby = replace(FINDING, loss=0.4101, effect_size=0.69, p_value=5e-8)

    report = disclosure.report([FINDING], 0.2)

    assert report == disclosure.report([nearby], 0.2001)
    (reported,) = report["slices"]
    assert (reported["size"], reported["effect_size"], reported["p_value"]) == (437, 0.6, 1e-4)
    assert reported["loss"] == pytest.approx(0.41, abs=0.006)


def test_nothing_tells_the_exact_size_of_a_sealed_slice():
    _, _, disclosure = prepare("a")

    reports = [disclosure.report([replace(FINDING, sealed=True, size=n)], 0.2) for n in (300, 499)]

    assert reports[0] == reports[1]
    assert reports[0]["slices"][0]["size"] == 300


def test_sealed_attributes_need_larger_slices():
    with pytest.raises(InvalidRequest, match="protect individuals"):
        prepare("a", min_size=29)
