"""Helps to test holdouts that share rows."""

import numpy as np
import redis

from holdoutguard_service.analyses.row_keys import CERTIFIED
from holdoutguard_service.server.private_redis import socket_url
from holdoutguard_service.store.ledger.keyring import Cipher
from holdoutguard_service.store.ledger.registry import MARKS
from holdoutguard_service.store.redis.keys import SERVICE, key
from holdoutguard_service.usecases.sealing.overlap import OverlapFinder
from holdoutguard_service.usecases.sealing.sealing import read_rows
from tests.support.helpers import with_error


def forget_sealed_rows(service):
    """After this, `service` finds no overlap with what it has sealed so far."""
    with socket_url(service.state_dir) as url, redis.Redis.from_url(url, protocol=2) as store:
        store.delete(key(SERVICE, MARKS))


def search(holdout, labels):
    """Spends some bits, and returns how many."""
    before = holdout.budget().spent
    holdout.start_run().query_many([with_error(labels, 0.4), with_error(labels, 0.1)], [0.1, 0.4])
    return holdout.budget().spent - before


def certify_twice(holdout, labels):
    """Returns what that cost the vault in full, before the discount that it mostly gets."""
    for error in (0.2, 0.22):
        holdout.certify(
            np.where(holdout.search_mask(), *(with_error(labels, e) for e in (0.2, error)))
        )
    logged = list(holdout.audit(kind="certificate"))[-2:]
    return sum(each.details["vault_full_bits"] for each in logged)


class Memory:
    """Stands for a service, in all that finding overlaps needs of one."""

    def __init__(self):
        self.registry, self._stored, self._cipher = self, {}, Cipher(bytes(32))

    def own_cipher(self):
        return self._cipher

    def batches(self):
        return frozenset(self._stored)

    def batch(self, name):
        return self._stored[name]

    def seal(self, identity):
        """Stores its marks, and returns its overlaps, by the number of their sealing."""
        finder = OverlapFinder(self, identity, str(len(self._stored)))
        found = finder.find()
        parts = np.full(len(identity.rows.order) if identity.rows else 0, CERTIFIED)
        self._stored |= (each.arguments for each in finder.remember(1, parts))
        return found


def identity_of(labels, ids=None, groups=None):
    task = "regression" if labels.dtype.kind == "f" else "classification"
    classes = None if task == "regression" else list(range(max(2, labels.max() + 1)))
    request = {"labels": labels, "ids": ids, "groups": groups, "task": task, "classes": classes}
    return read_rows(request).identity()
