"""Against a real local MLflow store."""

import os

import numpy as np
import pytest

from tests.support.helpers import with_error

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
mlflow = pytest.importorskip("mlflow")

from holdoutguard.mlflow import log_answer, move_alias  # noqa: E402


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlflow")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder}/mlflow.db")
        patch.chdir(folder)
        yield mlflow.MlflowClient()


def test_answers_are_logged_to_the_active_run(registry, holdout, labels):
    model, baseline = with_error(labels, 0.1), with_error(labels, 0.3)
    certificate = holdout.certify(model * 0.8, "f1:threshold=0.5", model="v2")
    answers = [
        certificate,
        holdout.gate(model, baseline=baseline),
        holdout.promote(baseline, baseline=model),
    ]

    with mlflow.start_run() as run:
        for answer in answers:
            log_answer(answer)

    logged, f1 = registry.get_run(run.info.run_id).data, "f1_threshold_0.5_of_class_1"
    assert {key.removeprefix(f"{holdout.name}/"): each for key, each in logged.metrics.items()} == {
        f"{f1}/value": certificate.value,
        f"{f1}/low": certificate.low,
        f"{f1}/high": certificate.high,
        "gain_in_error/passed": 1,
        "error/promoted": 0,
    }
    assert [logged.tags[f"holdoutguard.{each.id}"] for each in answers] == list(map(str, answers))
    saved = mlflow.artifacts.load_dict(
        f"{run.info.artifact_uri}/holdoutguard/{certificate.id}.json"
    )
    assert (saved["digest"], saved["model"]) == (certificate.digest, "v2")


def test_a_report_logs_its_scores_for_all_rows(registry, holdout, labels):
    card = holdout.report(with_error(labels, 0.1), ["error", "f1"], by=np.arange(len(labels)) % 2)

    with mlflow.start_run() as run:
        log_answer(card)

    metrics = registry.get_run(run.info.run_id).data.metrics
    assert (len(metrics), metrics[f"{holdout.name}/error/value"]) == (6, card["error"].value)


def test_an_open_end_is_not_logged_as_a_number(registry, seal, rng):
    targets = rng.normal(size=900)
    holdout = seal(targets)
    certificate = holdout.certify(targets + np.exp(rng.normal(0, 8, 900)), "mse")
    assert certificate.high == np.inf

    with mlflow.start_run() as run:
        log_answer(certificate)

    assert f"{holdout.name}/mse/high" not in registry.get_run(run.info.run_id).data.metrics


def test_the_alias_follows_the_champion(registry, holdout, labels):
    registry.create_registered_model("churn")
    champion, followed = None, []
    for rate in (0.3, 0.4, 0.2):
        model, version = (
            with_error(labels, rate),
            registry.create_model_version("churn", "unused").version,
        )
        decision = holdout.promote(model, model=f"churn/{version}", baseline=champion)
        champion = model if decision else champion

        move_alias(decision, "churn", version)

        followed.append(int(registry.get_model_version_by_alias("churn", "champion").version))
    assert followed == [1, 1, 3]
    assert "was not promoted" in str(registry.get_model_version("churn", 2).tags)
