"""Dwork et al.'s experiment over HTTP: feature selection on labels that are pure noise."""

import argparse

import numpy as np

from holdoutguard.demo.child_service import temporary_service
from tests.support.reusable_holdout import experiment


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    trials = parser.parse_args().trials
    with temporary_service() as service:
        outcomes = [
            experiment(service.client(), f"noise-{n}", np.random.default_rng())
            for n in range(trials)
        ]
    print("| | mean | least | most |\n| --- | --- | --- | --- |")
    for what, values, form in (
        ("accuracy claimed by a plain holdout", [each.plain_accuracy for each in outcomes], ".3f"),
        ("accuracy certified", [each.certificate.value for each in outcomes], ".3f"),
        (
            f"bits spent, of {outcomes[0].budget.total:g}",
            [each.budget.spent for each in outcomes],
            ".0f",
        ),
    ):
        print(
            f"| {what} | {np.mean(values):{form}} | {min(values):{form}} | {max(values):{form}} |"
        )


if __name__ == "__main__":
    main()
