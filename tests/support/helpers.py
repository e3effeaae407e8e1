"""Helpers that tests and benchmarks share."""

import json
from pathlib import Path

import numpy as np
import urllib3

ROOT = Path(__file__).parents[2]


class Http:
    """Plain JSON over HTTP, with none of the client's help."""

    def __init__(self, url, token):
        self.url, self.token, self._pool = url, token, urllib3.PoolManager(retries=False)

    def __call__(self, method, path, document=None, *, token=..., headers=None, **options):
        token = self.token if token is ... else token
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        if document is not None:
            options["body"] = json.dumps(document, default=lambda array: array.tolist())
        return self._pool.request(method, self.url + path, headers=headers, **options)


def with_error(labels, rate):
    """Predictions of 0-1 labels that are wrong on exactly the first `rate` of the rows."""
    return np.where(np.arange(len(labels)) < round(rate * len(labels)), 1 - labels, labels)
