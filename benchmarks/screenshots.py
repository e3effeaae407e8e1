"""Redraws the pictures in the docs, from simulated searches on a real service.

python -m benchmarks.screenshots docs/images
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from holdoutguard import BudgetExhausted, Client
from holdoutguard.demo.child_service import ChildService
from tests.support.browser import Browser


def guess(rng, labels, error):
    return np.where(rng.random(len(labels)) < error, 1 - labels, labels)


def search(rng, holdout, labels, name, *, errors, overfit):
    """Candidates of these true errors, of which a share `overfit` claim to be much better."""
    run = holdout.start_run(name=name)
    with suppress(BudgetExhausted):
        for error in errors:
            claimed = error - rng.uniform(0.04, 0.15) * (rng.random() < overfit)
            run.query(guess(rng, labels, error), claimed)


def improve_churn(rng, client):
    """A fortnight of searches. Each night's best model is put up against the champion."""
    risk = rng.normal(size=40_000)
    labels = (risk + rng.normal(0, 0.6, len(risk)) > 0).astype(int)
    churn = client.seal(
        "churn",
        labels,
        budget_bits=3_000,
        note="Will the customer leave within 30 days?",
        features="s3://ml-data/churn/holdout.parquet",
    )
    teams = {
        name: Client(client.url, churn.issue_token(name)).holdout("churn")
        for name in ("nightly-automl", "feature-team", "release-check")
    }
    champion = None
    for night, blur in enumerate(0.4 + 0.6 * 0.8 ** np.arange(14) + rng.exponential(0.12, 14), 1):
        team = "nightly-automl" if night % 3 else "feature-team"
        errors = np.linspace(0.24, 0.2, 30)
        search(rng, teams[team], labels, f"night-{night}", errors=errors, overfit=0.1)
        scores = 1 / (1 + np.exp(-2 * (risk + rng.normal(0, blur, len(risk)))))
        asked = {"metric": "roc_auc", "model": f"v{night}"}
        if teams["release-check"].promote(scores, baseline=champion, **asked).promoted:
            champion = scores
        teams["release-check"].certify(scores, **asked)


def seal_others(rng, client):
    for name, rows, budget in (("clicks", 6_000, 200), ("pilot", 4_000, None)):
        labels = rng.integers(0, 2, rows)
        holdout = client.seal(name, labels, budget_bits=budget)
        holdout.certify(guess(rng, labels, 0.2))
        search(rng, holdout, labels, "sweep", errors=rng.uniform(0.2, 0.4, 300), overfit=0.4)
    holdout.retire()
    frauds = (rng.random(8_000) < 0.015).astype(int)
    client.seal("fraud", frauds).certify(frauds + rng.normal(0, 0.6, len(frauds)), "roc_auc")
    prices = rng.uniform(100, 400, 8_000)
    client.seal("house-prices", prices).certify(prices + rng.normal(0, 30, len(prices)), "mae")
    cohort = client.seal_table("cohort", {name: rng.normal(size=500) for name in "abcd"})
    cohort.explore("a")


def main(folder):
    rng = np.random.default_rng(0)
    with (
        tempfile.TemporaryDirectory() as scratch,
        ChildService(Path(scratch) / "state") as service,
    ):
        client = service.client()
        improve_churn(rng, client)
        seal_others(rng, client)
        with Browser(Path(scratch) / "profile") as browser:
            browser.sign_in(service.url, client.issue_token("audit-desk", "auditor"))
            for image, path, scheme, height in (
                ("audit-overview", "", "dark", 790),
                ("audit-page", "/holdouts/churn", "light", 638),
            ):
                browser.prefer(scheme)
                browser.resize(1200, height, scale=1.5)
                browser.get(f"{service.url}/audit{path}")
                browser.save_screenshot(folder / f"{image}.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
