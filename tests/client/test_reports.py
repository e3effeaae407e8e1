"""How reports and closings read in Python, and their commands."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from holdoutguard import Metric


@pytest.fixture
def scores(rng, labels):
    return 0.3 * labels + 0.7 * rng.random(len(labels))


@pytest.fixture
def card(holdout, scores):
    regions = np.resize(["north", "[$a$](b) | <i>"], len(scores)).astype(object)
    regions[:5], regions[5:300] = "isle", None
    return holdout.report(scores, ["roc_auc", "f1:threshold=0.4"], by=regions, model="v42")


def test_a_frame_has_a_row_for_each_score_and_says_why_one_is_missing(card):
    frame = card.to_frame().set_index(["metric", "segment"])

    assert len(frame) == 10
    assert frame.loc[("roc_auc", "all rows"), "low"] == card["roc_auc"].low
    assert frame.loc[("roc_auc", "(missing)"), "id"] == card["roc_auc", "(missing)"].id
    assert frame.loc[("roc_auc", "isle"), "note"] == "too few rows"


def test_markdown_keeps_a_segment_s_name_as_text(card):
    lines = card.to_markdown().splitlines()

    assert lines[0] == "| metric | segment | value | 95% interval | bound |"
    assert lines[3].startswith(r"|  | [\$a\$\](b) \| \<i> | 0.")
    assert card.id in lines[-1]


def test_a_metric_is_found_with_or_without_its_parameters(card):
    assert card["f1"] == card[Metric("f1", threshold=0.4)] == pickle.loads(pickle.dumps(card))["f1"]
    with pytest.raises(KeyError, match="metrics: 'roc_auc'"):
        card["f1:threshold=0.5"]
    with pytest.raises(KeyError, match="'north'"):
        card["f1", "North"]


def test_the_plot_draws_each_interval(card):
    auc, _ = card.plot()
    auc.figure.canvas.draw()

    drawn = [tuple(each.get_segments()[0][:, 0]) for each in auc.collections]
    assert drawn == [(each.low, each.high) for each in card if each.metric == "roc_auc"]
    pyplot.close(auc.figure)


@pytest.mark.parametrize(
    ("make", "key", "count"),
    [
        (lambda scores: (scores > 0.5).astype(int), 1, 2),
        (lambda scores: scores > 0.5, True, 2),
        (lambda scores: (scores * 2).round().astype(np.float32) / 10, 0.1, 3),
        (lambda scores: pd.cut(scores, [0, 0.4, 1]), pd.Interval(0.4, 1.0), 2),
        (
            lambda scores: pd.Series(pd.to_datetime(50 * scores, unit="D")).dt.to_period("M"),
            "1970-02",
            2,
        ),
    ],
)
def test_a_segment_is_found_by_the_value_that_made_it(holdout, scores, make, key, count):
    card = holdout.report(scores, "bias", by=make(scores))

    assert len(card.segments) == count
    assert card["bias", key].segment in card.segments


def test_the_report_command_lines_segments_up_by_id(seal, cli, labels, scores, tmp_path):
    holdout, path = seal(labels, ids=np.arange(len(labels))), tmp_path / "scores.csv"
    regions = np.where(scores > 0.6, "north", "south")
    table = pd.DataFrame({"id": range(len(labels)), "score": scores, "region": regions})
    table.sample(frac=1, random_state=0).to_csv(path, index=False)
    command = ("report", holdout.name, path, "--metric=brier", "--metric=accuracy", "--by=region")

    reply = json.loads(cli(*command, "--format=json").stdout)
    again = cli(*command, "--format=markdown")

    card = holdout.report(scores, ["brier", "accuracy"], by=regions)
    assert reply["id"] == card.id
    assert (again.exit_code, again.stdout) == (0, card.to_markdown())
    holdout.set_budget(holdout.budget().spent)
    assert cli(*command, "--metric=roc_auc").exit_code == 1


def test_the_close_command_asks_first_and_ranks_the_files(holdout, cli, scores, tmp_path):
    paths = [tmp_path / "flat.npy", tmp_path / "sharp.npy"]
    for path, predictions in zip(paths, (0.4 + scores / 5, scores), strict=True):
        np.save(path, predictions)
    command = ("close", holdout.name, *paths, "--metric=brier")

    declined = cli(*command)
    spent = holdout.budget().spent
    closed = cli(*command, "--yes")

    assert (declined.exit_code, spent) == (2, 0)
    assert "for good. Go on?" in declined.stderr
    assert closed.stdout.index("sharp") < closed.stdout.index("flat")
    assert holdout.budget().status == "retired"
