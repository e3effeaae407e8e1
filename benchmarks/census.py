"""The main job on the census data: split, a token, 200 queries, a certificate and the audit.

It runs twice, by the Python client and by curl, as docs/http.md shows it.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier

from holdoutguard import Client
from holdoutguard.demo.child_service import ChildService

GRID = list(itertools.product(range(2, 22), (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)))


def command(service, *arguments):
    words = [sys.executable, "-m", "holdoutguard", *arguments, "--state-dir", service.state_dir]
    return subprocess.run(
        list(map(str, words)), check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def candidates(folder):
    """Each tree's predictions on the holdout, and its cross-validated error."""
    train, held = (pd.read_csv(folder / file) for file in ("train.csv", "holdout.csv"))
    labels = train.pop("label")
    features = pd.concat([train, held]).apply(
        lambda column: column if column.dtype.kind in "if" else column.factorize()[0]
    )
    X, X_holdout = features[: len(train)], features[len(train) :]
    for depth, leaf in GRID:
        tree = DecisionTreeClassifier(max_depth=depth, min_samples_leaf=leaf)
        estimate = 1 - cross_val_score(tree, X, labels, cv=3).mean()
        yield tree.fit(X, labels).predict(X_holdout), estimate


def by_client(url, token, models):
    holdout = Client(url, token).holdout("census")
    run = holdout.start_run("thresholdout", metric="error")
    values = [run.query(predictions, estimate).value for predictions, estimate in models]
    certificate = holdout.certify(models[values.index(min(values))][0])
    return certificate.value, certificate.low, certificate.high


def by_curl(url, token, models):
    def post(path, document):
        words = ["curl", "-sS", "--fail-with-body", "-H", f"Authorization: Bearer {token}"]
        words += ["--data-binary", "@-", f"{url}/v1/holdouts/census/{path}"]
        body = json.dumps(document, default=list).encode()
        return json.loads(
            subprocess.run(words, input=body, check=True, stdout=subprocess.PIPE).stdout
        )

    post("runs", {"name": "search", "mechanism": "thresholdout", "metric": "error"})
    replies = [post("runs/search/queries", {"predictions": p, "estimate": e}) for p, e in models]
    values = [reply["answers"][0]["value"] for reply in replies]
    certificate = post("certificates", {"predictions": models[values.index(min(values))][0]})
    return certificate["value"], certificate["low"], certificate["high"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with adult.csv.gz")
    data = parser.parse_args().data / "adult.csv.gz"
    with tempfile.TemporaryDirectory() as scratch, ChildService(Path(scratch, "state")) as service:
        out = Path(scratch, "out")
        options = "--label", "label", "--seal", "census", "--out", out
        print(command(service, "split", data, *options))
        models = list(candidates(out))
        for search in (by_client, by_curl):
            token = command(
                service, "token", "create", search.__name__, "--holdout", "census"
            ).strip()
            value, low, high = search(service.url, token, models)
            print(f"{search.__name__}: error {value:.3f}, interval [{low:.3f}, {high:.3f}]")
        print(command(service, "audit", "census"))
        print(command(service, "verify", "census"))


if __name__ == "__main__":
    main()
