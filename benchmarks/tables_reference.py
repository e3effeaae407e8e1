"""Checks inference over HTTP on prostate.csv and diabetes.csv against a brute-force reference.

The reference moves the outcome along each coefficient's contrast, and selects again with
scikit-learn or plain least squares, to find where the selection changes.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate

from holdoutguard.demo.child_service import temporary_service
from tests.support.selective_inference import forward_choice, lasso_choice, reference_tails


def check(client, path, sigma, penalty):
    frame = pd.read_csv(path).drop(columns="train", errors="ignore")
    table = client.seal_table(path.stem, frame)
    features, y = frame.drop(columns="label"), frame["label"].to_numpy(float)
    x = ((features - features.mean()) / features.std(ddof=0)).to_numpy()
    rules = [
        ({"penalty": penalty, "standardize": True}, partial(lasso_choice, x, penalty=penalty)),
        ({"stop": "fixed", "steps": 4}, partial(forward_choice, x, steps=4)),
        ({"stop": "sequential", "steps": 4}, partial(forward_choice, x, steps=4)),
        ({"stop": "aic"}, partial(forward_choice, x, steps=x.shape[1], bar=sigma * np.sqrt(2))),
    ]
    for rule, choose in rules:
        found = table.infer("label", "forward" if "stop" in rule else "lasso", sigma=sigma, **rule)
        chosen = features.columns.get_indexer(found.variable)
        assert set(chosen) == set(dict(choose(y)))
        gaps = []
        for at, name in enumerate(found.variable):
            model = chosen[: at + 1] if found.stop == "sequential" else chosen
            contrast = np.linalg.pinv(x[:, model])[at] / features[name].std(ddof=0)
            tails = reference_tails(choose, y, contrast, sigma)
            ends = np.array([tails(found.low[at])[1], tails(found.high[at])[0]])
            gaps.append([found.p_value[at] / (2 * min(tails(0))), *(ends / 0.025)])
        yield path.stem, found.stop or "lasso", len(chosen), np.abs(np.subtract(gaps, 1)).max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    with temporary_service() as service:
        rows = [
            *check(service.client(), data / "prostate.csv", 0.7, 8),
            *check(service.client(), data / "diabetes.csv", 54, 1500),
        ]
    print(tabulate(rows, ["data", "rule", "selected", "largest relative gap"], floatfmt=".1e"))


if __name__ == "__main__":
    main()
