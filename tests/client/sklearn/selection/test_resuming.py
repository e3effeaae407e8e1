"""A fit that is cut off goes on where it was, and pays for nothing twice."""

import itertools
import os
import subprocess
import sys

import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

from holdoutguard import Conflict, InvalidRequest
from holdoutguard.http.transport import Transport


@pytest.fixture
def cut_off(monkeypatch):
    """Calls `fit`, and loses the reply to its `number`th POST. Returns whether it got that far."""

    def interrupted(fit, number):
        request, posts = Transport.request, itertools.count(1)

        def lossy(self, method, *arguments, **options):
            reply = request(self, method, *arguments, **options)
            if method == "POST" and next(posts) == number:
                raise KeyboardInterrupt
            return reply

        with monkeypatch.context() as patch:
            patch.setattr(Transport, "request", lossy)
            try:
                fit()
            except KeyboardInterrupt:
                return True
        return False

    return interrupted


@pytest.mark.parametrize(("direction", "size", "answers"), [("forward", 2, 2), ("backward", 5, 3)])
def test_whichever_reply_is_lost_nothing_is_paid_twice(
    problem, seal, cut_off, tmp_path, direction, size, answers
):
    for number in itertools.count(1):
        problem.holdout = seal(problem.y_holdout, vault=0)
        options = {"direction": direction, "n_features_to_select": size, "cv": None}
        options["mechanism"] = "veto" if direction == "forward" else "aat"
        options["checkpoint"] = tmp_path / str(number)
        if not cut_off(lambda options=options: problem.fit(**options), number):
            break

        selector = problem.fit(**options)

        (issued,) = problem.holdout.certificates()
        searched = selector.history_["cost_bits"].sum()
        assert searched + issued.cost_bits == pytest.approx(problem.holdout.budget().spent)
        assert (
            sum(entry.answers for entry in problem.holdout.audit(run=selector.run_name_)) == answers
        )
    assert number > answers + 3


def test_the_same_selector_resumes_without_a_checkpoint_and_then_forgets(problem, cut_off):
    selector = problem.selector(n_features_to_select=3)

    def fit():
        return selector.fit(problem.X, problem.y, X_holdout=problem.X_holdout)

    assert cut_off(fit, 4)
    resumed = fit().run_name_

    assert selector.cost_bits_ == pytest.approx(problem.holdout.budget().spent)
    assert fit().run_name_ != resumed


def test_after_an_interruption_the_features_so_far_can_be_read(problem, cut_off, tmp_path):
    selector = problem.selector(checkpoint=tmp_path / "search")

    assert cut_off(lambda: selector.fit(problem.X, problem.y, X_holdout=problem.X_holdout), 5)

    assert selector.get_feature_names_out().tolist() == ["x0", "x1"]
    assert selector.history_["feature"].tolist()[1:] == ["x0", "x1"]
    assert (selector.stop_reason_, selector.certificate_) == ("interrupted", None)
    noted = [line for line in (tmp_path / "search").read_text().splitlines() if "chosen" in line]
    assert noted[-1] == '{"chosen_so_far":["x0","x1"]}'


def test_a_search_that_the_budget_ended_goes_on_once_it_is_raised(problem, tmp_path):
    problem.holdout.start_run("veto", "brier")
    problem.holdout.set_budget(problem.holdout.budget().reserve + 2.5)
    options = {"n_features_to_select": 3, "checkpoint": tmp_path / "search"}
    with pytest.warns(UserWarning, match="budget ran out"):
        problem.fit(**options)
    problem.holdout.set_budget(100)

    selector = problem.fit(**options)

    assert selector.get_support(indices=True).tolist() == [0, 1, 2]
    assert len(list(problem.holdout.audit(kind="step"))) == 3


def test_a_finished_checkpoint_replays_for_nothing_despite_a_torn_line(problem, tmp_path):
    path = tmp_path / "search"
    first = problem.fit(checkpoint=path)
    path.write_bytes(path.read_bytes() + b"[0.12,0.")

    again = problem.fit(checkpoint=path)

    pd.testing.assert_frame_equal(first.history_, again.history_)
    assert again.certificate_ == first.certificate_
    assert problem.holdout.budget().spent == pytest.approx(first.cost_bits_)


def test_another_process_resumes_a_checkpoint(problem, service, tmp_path):
    frames = problem.framed()
    first = frames.fit(checkpoint=tmp_path / "search", n_features_to_select=2)
    frames.X.assign(y=frames.y).to_csv(tmp_path / "train.csv", index=False)
    frames.X_holdout.to_csv(tmp_path / "holdout.csv", index=False)
    script = f"""
import pandas as pd
from sklearn.naive_bayes import GaussianNB
from holdoutguard import Client
from holdoutguard.sklearn import GuardedFeatureSelector
X, held = (pd.read_csv(f, float_precision="round_trip") for f in ("train.csv", "holdout.csv"))
y, holdout = X.pop("y"), Client().holdout({problem.holdout.name!r})
options = dict(cv=3, n_features_to_select=2, checkpoint="search")
selector = GuardedFeatureSelector(GaussianNB(), holdout, **options).fit(X, y, X_holdout=held)
print(selector.certificate_.id)
"""
    env = os.environ | {"HOLDOUTGUARD_URL": service.url, "HOLDOUTGUARD_TOKEN": service.admin_token}

    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=env, text=True
    )

    assert output.strip() == first.certificate_.id


def test_a_checkpoint_serves_only_its_own_fit(problem, tmp_path):
    options = {"checkpoint": tmp_path / "search", "n_features_to_select": 1}
    problem.fit(**options)

    with pytest.raises(InvalidRequest, match="other data, settings"):
        problem.fit(GaussianNB(var_smoothing=0.1), **options)
    with pytest.raises(InvalidRequest, match="other data, settings"):
        problem.changed(lambda X: X + 1).fit(**options)


@pytest.mark.parametrize("content", ["a,b\n1,2\n", "notes", "[1]\n"])
def test_another_file_is_left_as_it_is(problem, tmp_path, content):
    (tmp_path / "file").write_text(content)

    with pytest.raises(InvalidRequest, match="no checkpoint"):
        problem.fit(checkpoint=tmp_path / "file")

    assert (tmp_path / "file").read_text() == content


def test_a_run_that_another_job_went_on_with_is_not_resumed(problem, cut_off, tmp_path):
    assert cut_off(lambda: problem.fit(checkpoint=tmp_path / "search"), 3)
    name = next(problem.holdout.audit(kind="run")).run
    problem.holdout.start_run("veto", "brier", name=name).step([[0.5] * 600], [0.0])

    with pytest.raises(Conflict, match="another job"):
        problem.fit(checkpoint=tmp_path / "search")
