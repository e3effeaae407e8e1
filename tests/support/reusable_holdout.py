"""Dwork et al.'s experiment over HTTP: feature selection on labels that are pure noise."""

from dataclasses import dataclass

import numpy as np

from holdoutguard import Budget, Certificate

ROWS = FEATURES = 10_000
KEPT = 500


@dataclass(frozen=True)
class Outcome:
    plain_accuracy: float
    certificate: Certificate
    budget: Budget


def _vote(features, train_accuracy, holdout_accuracy):
    """A vote of the features that beat chance by a standard error, the same way on both sets."""
    train, held, bar = train_accuracy - 0.5, holdout_accuracy - 0.5, 0.5 / ROWS**0.5
    confirmed = np.flatnonzero((np.abs(train) > bar) & (np.sign(train) * held > bar))
    kept = confirmed[np.argsort(-np.abs(train[confirmed]))[:KEPT]]
    return (features[kept] == (train[kept] > 0)[:, None]).mean(axis=0) > 0.5


def experiment(client, name, rng):
    """Every feature is put to the guard, at default settings."""
    train_labels, labels = rng.integers(0, 2, (2, ROWS), bool)
    train_accuracy = (rng.integers(0, 2, (FEATURES, ROWS), bool) == train_labels).mean(axis=1)
    features = rng.integers(0, 2, (FEATURES, ROWS), bool)
    plain = _vote(features, train_accuracy, (features == labels).mean(axis=1))

    holdout = client.seal(name, labels)
    answers = holdout.start_run("thresholdout", "accuracy").query_many(features, train_accuracy)
    guarded = _vote(features, train_accuracy, np.array([answer.value for answer in answers]))
    return Outcome((plain == labels).mean(), holdout.certify(guarded, "accuracy"), holdout.budget())
