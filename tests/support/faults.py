"""The fault harness: two replicas of the API on one store, and what can befall them.

A fault strikes while the clients are busy. It may return a repair, which runs once they rest.
"""

import os
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from random import Random
from typing import Any

import pytest

from holdoutguard.demo.child_service import ChildService
from tests.support.proxy import Proxy
from tests.support.servers import HOST, Cluster, SentinelGroup, Server, eventually
from tests.support.workload import Workload

SECRETS = {"HOLDOUTGUARD_SEALING_KEY": "5e" * 32, "HOLDOUTGUARD_ADMIN_TOKEN": "admin-" + "7a" * 16}
COMMIT, QUERY = b"by:kind:query", b"/queries"
_REDIS_TIMEOUT = 1


def service_on(url, folder, *options, **env):
    """One replica of the API, with the secrets that all share."""
    options = ("--redis-url", url, "--workers", "1", *options)
    return ChildService(folder, *options, env=SECRETS | env)


def children_of(pid):
    if not shutil.which("pgrep"):
        pytest.skip("needs pgrep")
    listing = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, check=False)
    return list(map(int, listing.stdout.split()))


@dataclass
class Rig:
    store: Any
    services: list
    http_proxy: Proxy
    redis_proxy: Proxy | None
    workload: Workload
    random: Random

    @property
    def primary(self):
        if isinstance(self.store, Cluster):
            return self.store.primary_of(self.workload.holdouts["roomy"].id)
        return getattr(self.store, "primary", self.store)

    def suffer(self, fault):
        with self.workload.running():
            time.sleep(self.random.uniform(0, 0.05))
            repair = fault(self)
        if repair:
            repair()
        if hasattr(self.store, "settle"):
            self.store.settle()


@contextmanager
def rig_for(topology, folder, clients, seed, url_options=""):
    stores = {"server": Server, "sentinel": SentinelGroup, "cluster": lambda f: Cluster(f, True)}
    with ExitStack() as stack:
        store = stack.enter_context(stores[topology](folder / "redis"))
        redis_proxy = stack.enter_context(Proxy(store.port)) if topology == "server" else None
        url = f"redis://{HOST}:{redis_proxy.port}" if redis_proxy else store.url
        url += f"?socket_timeout={_REDIS_TIMEOUT}{url_options}"
        services = [stack.enter_context(service_on(url, folder / name)) for name in "ab"]
        http_proxy = stack.enter_context(Proxy(int(services[1].url.rpartition(":")[2])))
        urls = [services[0].url, f"http://{HOST}:{http_proxy.port}"]
        workload = Workload(services[0].client(), urls, clients, seed)
        stack.callback(workload.stop)
        yield Rig(store, services, http_proxy, redis_proxy, workload, Random(seed))


def kill_worker(rig):
    master = rig.random.choice(rig.services).process.pid
    os.kill(eventually(lambda: children_of(master))[0], signal.SIGKILL)


def kill_service(rig):
    service = rig.random.choice(rig.services)
    service.kill()
    service.start()


def kill_redis(rig):
    """It is back before any failover."""
    primary = rig.primary
    primary.kill()
    primary.start()


def kill_both(rig):
    primary, service = rig.primary, rig.random.choice(rig.services)
    primary.kill()
    service.kill()
    primary.start()
    service.start()


def freeze_redis(rig):
    """Long enough to time out, and to be replaced if it has replicas. Then it wakes, unaware."""
    primary = rig.primary
    primary.freeze()
    time.sleep(_REDIS_TIMEOUT * (1.2 if rig.redis_proxy else 3))
    primary.thaw()


def drop_http_reply(rig):
    assert rig.http_proxy.lose_reply(QUERY).wait(30)


def drop_redis_reply(rig):
    assert rig.redis_proxy.lose_reply(COMMIT).wait(30)


def time_out_after_commit(rig):
    assert rig.redis_proxy.lose_reply(COMMIT, after_seconds=2 * _REDIS_TIMEOUT).wait(30)


def flush_scripts(rig):
    rig.primary("SCRIPT", "FLUSH")


def exhaust_memory(rig):
    primary = rig.primary

    def refusals():
        return primary.client.info("errorstats").get("errorstat_OOM", {}).get("count", 0)

    before = refusals()
    primary.client.config_set("maxmemory", 1)
    eventually(lambda: refusals() > before or not primary.is_primary)
    primary.client.config_set("maxmemory", 0)


def kill_primary(rig):
    primary = rig.primary
    primary.kill()
    return _await_successor(rig, primary)


def isolate_then_kill_primary(rig):
    """The primary takes writes that no replica gets, so the failover loses them."""
    primary, others = rig.primary, [each for each in rig.store.servers if not each.is_primary]
    for replica in others:
        replica.client.config_set("masterauth", "wrong")
    primary("CLIENT", "KILL", "TYPE", "replica")
    time.sleep(2)
    primary.kill()
    for replica in others:
        replica.client.config_set("masterauth", "")
    return _await_successor(rig, primary)


def _await_successor(rig, primary):
    eventually(lambda: rig.primary is not primary, 60)
    if isinstance(rig.store, SentinelGroup):
        return primary.start
    primary.start()  # it is its successor's only replica, without which nobody is answered
    return None


def force_failover(rig):
    rig.store.force_failover()


def kill_replica(rig):
    replica = rig.random.choice(rig.store.replicas)
    replica.kill()
    return replica.start


def kill_sentinel(rig):
    sentinel = rig.store.sentinels[0]
    sentinel.kill()
    time.sleep(1)
    return lambda: rig.store.hurry(sentinel.start())


_ANYWHERE = [kill_worker, kill_redis, drop_http_reply, flush_scripts, exhaust_memory, freeze_redis]
_FAILOVERS = [kill_primary, isolate_then_kill_primary]
FAULTS = {
    "server": [*_ANYWHERE, kill_service, kill_both, drop_redis_reply, time_out_after_commit],
    "sentinel": [*_ANYWHERE, *_FAILOVERS, force_failover, kill_replica, kill_sentinel],
    "cluster": [*_ANYWHERE, *_FAILOVERS],
}
