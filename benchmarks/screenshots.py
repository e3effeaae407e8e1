"""Redraws the pictures in the docs, from simulated searches on a real service.

python -m benchmarks.screenshots docs/images
"""

import sys
import tempfile
import time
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
    """A fortnight of searches, each with a gate against the champion and a certificate."""
    labels = rng.integers(0, 2, 40_000)
    churn = client.seal(
        "churn",
        labels,
        budget_bits=1_500,
        note="Will the customer leave within 30 days?",
        features="s3://ml-data/churn/holdout.parquet",
    )
    teams = {
        name: Client(client.url, churn.issue_token(name)).holdout("churn")
        for name in ("nightly-automl", "feature-team", "release-check")
    }
    difficulty = rng.random(len(labels))  # so that models err on much the same rows

    def model(error):
        return np.where(difficulty + rng.normal(0, 0.04, len(labels)) < error, 1 - labels, labels)

    champion = model(0.25)
    for night, error in enumerate(0.15 + 0.09 * 0.78 ** np.arange(14)):
        team = "nightly-automl" if night % 3 else "feature-team"
        errors = np.linspace(error + 0.04, error, 30)
        search(rng, teams[team], labels, f"night-{night + 1}", errors=errors, overfit=0.1)
        challenger = model(error)
        if teams["release-check"].gate(challenger, baseline=champion):
            champion = challenger
        teams["release-check"].certify(challenger)
        time.sleep(0.5)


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
                ("audit-overview", "", "dark", 770),
                ("audit-page", "/holdouts/churn", "light", 1166),
            ):
                browser.prefer(scheme)
                browser.resize(1200, height, scale=1.5)
                browser.get(f"{service.url}/audit{path}")
                browser.save_screenshot(folder / f"{image}.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
