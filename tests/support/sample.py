"""Makes the stored sample of the current format, which every later release must open.

python -m tests.support.sample      (once for each format; an existing sample is never replaced)
"""

import gzip
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from holdoutguard.verification import verify_all
from holdoutguard_service.store.format import FORMAT
from tests.support.commands import admin
from tests.support.faults import SECRETS, service_on
from tests.support.helpers import Http
from tests.support.servers import Server

SAMPLES = Path(__file__).with_name("samples")
ROWS = 900


def make_data():
    rng = np.random.default_rng(0)
    classes, plan = rng.integers(0, 2, ROWS), rng.choice(["basic", "pro"], ROWS)
    wrong = rng.random(ROWS) < np.where(plan == "pro", 0.5, 0.05)
    amounts, age = rng.normal(50, 10, ROWS).round(1), rng.integers(18, 80, ROWS)
    return {
        "labels": np.array(["no", "yes"])[classes].tolist(),
        "predictions": np.array(["no", "yes"])[classes ^ wrong].tolist(),
        "error": float(wrong.mean()),
        "ids": [f"row-{each}" for each in rng.permutation(ROWS)],
        "attributes": {"plan": plan.tolist(), "age": age.tolist()},
        "amounts": amounts.tolist(),
        "weights": rng.integers(1, 4, ROWS).tolist(),
        "table": {
            "amount": amounts.tolist(),
            "spend": (amounts + rng.normal(0, 5, ROWS)).round(1).tolist(),
            "age": age.tolist(),
            "plan": plan.tolist(),
        },
    }


def advance(run, data):
    """One more answer from a run of any mechanism, after the calibrations that it asks for."""
    candidates, error = [data["predictions"]] * 2, data["error"]
    wanted = run.describe()["calibration"]
    while wanted:
        constant = [["no"] * len(data["labels"])], [0.5]
        shown = constant if run.mechanism == "veto" else (candidates, [error, error + 0.01])
        wanted = run.calibrate(wanted, *shown)
    if run.describe()["next"] == "query":
        return run.query(data["predictions"], None if run.mechanism == "ladder" else error)
    return run.step(candidates, [error - 0.001, error])


def fill(api, data):
    """Returns what the sample's reader is to expect, beside the logs."""
    client, http = api.client(), Http(api.url, api.admin_token)
    given = {name: data[name] for name in ("ids", "attributes")}
    churn = client.seal("churn", data["labels"], budget_bits=1000, note="Gone in 30 days?", **given)
    runs = {"thresholdout": {}, "ladder": {}, "autoset": {}, "veto": {}, "aat": {"features": 3}}
    for mechanism, options in runs.items():
        advance(churn.start_run(mechanism, "error", name=mechanism, **options), data)
    churn.certify(data["predictions"])
    churn.find_slices(data["predictions"])
    price = client.seal("price", data["amounts"], weights=data["weights"])
    price.certify([50] * ROWS, "mae")
    fill_vault(client, data)
    fill_nightly(client)
    client.seal("retired", data["labels"][:100]).retire()
    table = client.seal_table("survey", data["table"])
    exploration = table.explore("amount", hierarchy={"person": ["age", "spend"]})
    table.infer("amount")
    tokens = {
        "analyst": churn.issue_token("job", allowance_bits=200),
        "revoked": churn.issue_token("former"),
        "auditor": client.issue_token("compliance", "auditor"),
    }
    churn.revoke_token("former")
    body, key = {"predictions": data["predictions"], "estimate": 0.5}, {"Idempotency-Key": "kept"}
    reply = http("POST", "/v1/holdouts/churn/runs/thresholdout/queries", body, headers=key)
    return {
        "runs": list(runs),
        "tokens": tokens,
        "exploration": exploration.id,
        "reply": reply.json(),
    }


def fill_vault(client, data):
    """Every kind of answer from a vault, a learnt shift, groups, text and inherited spending."""
    rng, amounts = np.random.default_rng(1), np.array(data["amounts"]) ** 1.1
    visits = client.seal("visits", amounts, groups=np.arange(ROWS) // 2, budget_bits=2000)
    near, far = (amounts + rng.normal(0, spread, ROWS) for spread in (2, 4))
    visits.start_run(metric="mae").query_many([near] * 6, [0.5] * 6)
    visits.start_run(metric="mae").query_many([far, near])
    for night in range(5):
        visits.certify(near + night / 100, "rmse")
    visits.certify(near, "r2", baseline=far)
    visits.gate(near, "mae", baseline=far)
    for wild in (1e4, 1e200):
        visits.certify(np.where(visits.search_mask(), near, wild), "mse")
    client.seal("visits-again", amounts[2:], groups=np.arange(2, ROWS) // 2).certify(near[2:])
    answers = [f"answer {each}" for each in rng.integers(0, 500, ROWS)]
    client.seal("prompts", answers, task="text").certify(answers[:600] + ["none"] * (ROWS - 600))


def fill_nightly(client):
    """Promotions, a report, a second edition, limited tokens, and a holdout that was closed."""
    rng, rows, first = np.random.default_rng(2), 3000, slice(2400)
    labels, ids = rng.integers(0, 2, rows), np.array([f"visit-{n}" for n in rng.permutation(rows)])
    regions = rng.choice(["north", "south"], rows)
    weak, strong = (labels * lead + rng.normal(size=rows) for lead in (0.5, 2))
    given = {"ids": ids[first], "attributes": {"region": regions[first]}}
    nightly = client.seal("nightly", labels[first], period=["2027-01", "2027-06"], **given)
    nightly.promote(weak[first], "roc_auc", model="v1")
    nightly.promote(strong[first], "roc_auc", model="v2", baseline=weak[first])
    nightly.report(strong[first], ["roc_auc", "precision:top=0.1"], by="region", model="v2")
    nightly = nightly.refresh(labels, ids=ids, attributes={"region": regions})
    nightly.certify(strong, "roc_auc", model="v2")
    nightly.issue_token("agent", "searcher")
    nightly.issue_token("team-b", vault_allowance_bits=10)
    truth = rng.integers(0, 3, 600)
    client.seal("contest", truth).close({"best": truth, "chance": rng.permutation(truth)})


def logs(http):
    names = [each["name"] for each in http("GET", "/v1/holdouts").json()["holdouts"]]
    return {
        name: http("GET", f"/v1/holdouts/{name}/audit?limit=1000").json()["entries"]
        for name in names
    }


def main():
    backup, data = SAMPLES / f"format-{FORMAT}.backup", make_data()
    if backup.exists():
        sys.exit(f"{backup} exists. A change to what is stored needs a new FORMAT.")
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder, "redis")) as redis,
        service_on(redis.url, Path(folder, "api")) as api,
    ):
        expected = fill(api, data) | {"logs": logs(Http(api.url, api.admin_token))}
        checkpoints = [f"{each.checkpoint}\n" for each in verify_all(api.client())]
        print(admin("backup", backup, "--redis-url", redis.url, env=SECRETS).output, end="")
    backup.chmod(0o644)
    backup.with_suffix(".checkpoints").write_text("".join(checkpoints))
    notes = json.dumps({"secrets": SECRETS, "data": data, **expected})
    backup.with_suffix(".json.gz").write_bytes(gzip.compress(notes.encode(), mtime=0))


if __name__ == "__main__":
    main()
