"""Records the vault's answers in MLflow, and keeps a registered model's alias on the champion."""

import math
import re
from dataclasses import asdict

import orjson

from holdoutguard.reports.results import Report
from holdoutguard.results.certificates import Promotion, VaultAnswer
from holdoutguard_core import extras, results

with extras.requires("mlflow"):
    import mlflow

_LONGEST_TAG = 5000
_FIGURES = ("value", "low", "high", "passed", "promoted")


def log_answer(answer: VaultAnswer | Report) -> None:
    """Log a certificate, a gate, a promotion or a report to the active run.

    Its figures for all rows become metrics, such as `churn/roc_auc/low` for the holdout "churn".
    The artifact `holdoutguard/ID.json` holds all of it, and a tag its text.
    """
    details = dict(answer.details) if isinstance(answer, Report) else asdict(answer)
    for each in results.certificates_in(details) or [details]:
        subject = results.metric_name(each) if "promoted" in each else results.subject(each)
        prefix = each["holdout"] + "/" + re.sub(r"[^\w.-]+", "_", subject).strip("_")[:150]
        for name in _FIGURES if each.get("segment") is None else ():
            if each.get(name) is not None and math.isfinite(each[name]):
                mlflow.log_metric(f"{prefix}/{name}", float(each[name]))
    mlflow.set_tag(f"holdoutguard.{answer.id}", str(answer)[:_LONGEST_TAG])
    mlflow.log_dict(orjson.loads(orjson.dumps(details)), f"holdoutguard/{answer.id}.json")


def move_alias(decision: Promotion, name: str, version: int | str, alias: str = "champion") -> None:
    """If the model was promoted, point `alias` at this version of the registered model `name`.

    Either way, the version is tagged with the decision.
    """
    registry = mlflow.MlflowClient()
    registry.set_model_version_tag(name, str(version), f"holdoutguard.{decision.id}", str(decision))
    if decision.promoted:
        registry.set_registered_model_alias(name, alias, str(version))
