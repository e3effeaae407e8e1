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
from holdoutguard.launch import ChildService
from tests.support.browser import Browser


def guess(rng, labels, error):
    return np.where(rng.random(len(labels)) < error, 1 - labels, labels)


def search(rng, holdout, labels, name, *, errors, overfit, pause=0.0):
    """Candidates of these true errors, of which a share `overfit` claim to be much better."""
    run = holdout.start_run(name=name)
    with suppress(BudgetExhausted):
        for error in errors:
            claimed = error - 0.06 * (rng.random() < overfit)
            run.query(guess(rng, labels, error), claimed)
            time.sleep(pause)


def wear_out_churn(rng, client):
    labels = rng.integers(0, 2, 20_000)
    churn = client.seal("churn", labels, budget_bits=250)
    teams = {
        name: Client(client.url, churn.issue_token(name)).holdout("churn")
        for name in ("nightly-automl", "feature-team", "release-check")
    }
    for team, run, error, queries, overfit in (
        ("feature-team", "baselines", 0.24, 60, 0.04),
        ("nightly-automl", "boosting-sweep", 0.19, 240, 0.025),
        ("feature-team", "new-features", 0.17, 90, 0.03),
        ("nightly-automl", "stacking", 0.15, 160, 0.03),
    ):
        errors = np.linspace(error + 0.04, error, queries)
        time.sleep(1.5)
        if run == "stacking":
            churn.set_budget(400)
        search(rng, teams[team], labels, run, errors=errors, overfit=overfit, pause=0.03)
        teams["release-check"].certify(guess(rng, labels, error))


def seal_others(rng, client):
    for name, rows, queries in (
        ("fraud", 50_000, 40),
        ("clicks", 6_000, 400),
        ("pilot", 4_000, 60),
    ):
        labels = rng.integers(0, 2, rows)
        holdout = client.seal(name, labels)
        search(rng, holdout, labels, "sweep", errors=[0.2] * queries, overfit=0.3)
        holdout.certify(guess(rng, labels, 0.2))
    holdout.retire()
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
        wear_out_churn(rng, client)
        seal_others(rng, client)
        with Browser(Path(scratch) / "profile") as browser:
            browser.sign_in(service.url, client.issue_token("audit-desk", "auditor"))
            for image, path, scheme, height in (
                ("audit-overview", "", "dark", 800),
                ("audit-page", "/holdouts/churn", "light", 1215),
            ):
                browser.prefer(scheme)
                browser.resize(1200, height, scale=1.5)
                browser.get(f"{service.url}/audit{path}")
                browser.save_screenshot(folder / f"{image}.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
