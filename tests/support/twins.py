"""Lets tests that share a service seal the same labels without inheriting from one another."""

import redis

from holdoutguard_service.server.private_redis import socket_url
from holdoutguard_service.store.ledger.registry import MARKS
from holdoutguard_service.store.redis.keys import SERVICE, key


def forget_sealed_rows(service):
    """After this, `service` finds no overlap with what it has sealed so far."""
    with socket_url(service.state_dir) as url, redis.Redis.from_url(url, protocol=2) as store:
        store.delete(key(SERVICE, MARKS))
