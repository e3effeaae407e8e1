"""Checkpoints that releases 0.1.0 and 0.2.0 wrote, each with the result that the release gave."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

from holdoutguard.sklearn import GuardedFeatureSelector
from holdoutguard.sklearn.selection import settings

WRITTEN = json.loads(
    gzip.decompress(Path(__file__).with_name("old_checkpoints.json.gz").read_bytes())
)
CASES = {
    "forward": {},
    "backward": {"direction": "backward"},
    "floating": {"direction": "floating", "cv": None},
    "aat": {"mechanism": "aat", "n_features_to_select": 3},
    "frame": {"certificate_metric": "roc_auc"},
}


@pytest.fixture(params=WRITTEN)
def written(request):
    return WRITTEN[request.param]


@pytest.fixture
def resume(written, seal, tmp_path, monkeypatch):
    rng = np.random.RandomState(0)  # its stream never changes
    y = rng.randint(0, 2, 1200)
    X = rng.normal(size=(1200, 5)) + np.outer(y, [1.8, 1.5, 1.3, 0, 0])
    holdout, fingerprint = seal(y[600:], budget_bits=5000, vault=0), settings.fingerprint

    def under_the_old_id(selector, *arguments):
        with monkeypatch.context() as patch:
            patch.setattr(type(holdout), "id", property(lambda _: written["holdout"]), False)
            return fingerprint(selector, *arguments)

    def fit(case, checkpoint):
        path = tmp_path / "search"
        path.write_text(checkpoint)
        table = pd.DataFrame(X, columns=list("abcde")) if case == "frame" else X
        options = {"cv": 3, "checkpoint": path} | CASES[case]
        selector = GuardedFeatureSelector(GaussianNB(), holdout, **options)
        selector.fit(table[:600], y[:600], X_holdout=table[600:])
        assert list(map(list, selector.history_["features"])) == written[case]["features"]
        assert selector.get_support(indices=True).tolist() == written[case]["support"]
        return sum(entry.answers for entry in holdout.audit(run=selector.run_name_))

    monkeypatch.setattr(settings, "fingerprint", under_the_old_id)
    return fit


@pytest.mark.parametrize("case", CASES)
def test_a_finished_one_gives_its_result_without_asking(written, resume, case):
    assert resume(case, written[case]["checkpoint"]) == 0


@pytest.mark.parametrize("case", ["forward", "floating"])
def test_an_unfinished_one_goes_on_by_its_own_stopping_rule(written, resume, case):
    checkpoint = written[case]["checkpoint"]

    answers = resume(case, checkpoint[: checkpoint.index('{"winner"')])

    assert answers == checkpoint.count('{"winner"')
