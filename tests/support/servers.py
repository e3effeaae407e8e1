"""Real Redis servers, Sentinel groups and Clusters on loopback, for tests and the fault harness."""

import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from holdoutguard_service.server.private_redis import installed_servers

HOST = "127.0.0.1"
_DURABLE = {"appendonly": "yes", "appendfsync": "always", "save": '""'}
_QUICK = {"repl-diskless-sync-delay": 0, "shutdown-timeout": 0, "enable-debug-command": "local"}
_reservations = []


def free_port():
    """It stays bound, and so is never handed to another socket while its server is down."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((HOST, 0))
    _reservations.append(holder)
    return holder.getsockname()[1]


def eventually(condition, seconds=30):
    """The first true result of `condition`. Errors from Redis count as false."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(redis.RedisError):
            if result := condition():
                return result
        time.sleep(0.02)
    raise TimeoutError(f"Still false after {seconds} s: {condition}")


class Server:
    """`settings` are Redis's, with underscores for dashes; `lines` go into its file as they are."""

    def __init__(self, folder, *lines, sentinel=False, password=None, **settings):
        folder.mkdir(parents=True)
        self.folder, self.port, self._sentinel = folder, free_port(), sentinel
        given = {name.replace("_", "-"): value for name, value in settings.items()}
        values = {"bind": HOST, "port": self.port} | ({} if sentinel else _DURABLE | _QUICK) | given
        text = [f"{name} {value}" for name, value in values.items()] + list(lines)
        (folder / "redis.conf").write_text("\n".join(text) + "\n")
        self.url = f"redis://{HOST}:{self.port}"
        self.client = redis.Redis(
            HOST,
            self.port,
            password=password,
            protocol=2,
            retry=Retry(NoBackoff(), 0),
            decode_responses=True,
        )

    def start(self):
        command = [os.environ.get("TEST_REDIS_SERVER") or installed_servers()[0], "redis.conf"]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                command + ["--sentinel"] * self._sentinel, cwd=self.folder, stdout=log, stderr=log
            )
        self.client.connection_pool.disconnect()
        eventually(self.client.ping)
        return self

    def __call__(self, *command):
        return self.client.execute_command(*command)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    @property
    def is_primary(self):
        return self.process.poll() is None and self("ROLE")[0] == "master"

    @property
    def replicas_online(self):
        states = self.client.info("replication").values()
        return sum(isinstance(each, dict) and each["state"] == "online" for each in states)

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.kill()


class Group(ExitStack):
    """Servers that start together, and are killed together."""

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def _hosts(self, servers):
        return ",".join(f"{HOST}:{server.port}" for server in servers)


class SentinelGroup(Group):
    """A primary, two replicas and three Sentinels."""

    NAME = "ledgers"

    def __init__(self, folder, down_after_ms=1000):
        super().__init__()
        self._folder, self._down_after_ms = folder, down_after_ms

    def start(self):
        first = self.enter_context(Server(self._folder / "0"))
        self.servers = [first] + [
            self.enter_context(Server(self._folder / name, replicaof=f"{HOST} {first.port}"))
            for name in "12"
        ]
        eventually(lambda: first.replicas_online == 2)
        watch = (
            f"sentinel monitor {self.NAME} {HOST} {first.port} 2",
            f"sentinel down-after-milliseconds {self.NAME} {self._down_after_ms}",
            f"sentinel failover-timeout {self.NAME} 2000",
        )
        self.sentinels = [
            self.enter_context(Server(self._folder / f"sentinel-{number}", *watch, sentinel=True))
            for number in range(3)
        ]
        for sentinel in self.sentinels:
            self.hurry(sentinel)
        self.url = f"redis+sentinel://{self._hosts(self.sentinels)}/{self.NAME}"
        self.settle()

    @staticmethod
    def hurry(sentinel):
        """Sentinel's own test hook: it learns of changes in a fraction of the usual time."""
        sentinel("SENTINEL", "DEBUG", "INFO-PERIOD", 300, "PUBLISH-PERIOD", 200)
        sentinel("SENTINEL", "DEBUG", "TILT-PERIOD", 1000, "PING-PERIOD", 200)

    @property
    def primary(self):
        port = int(self.sentinels[-1].client.sentinel_master(self.NAME)["port"])
        return next(server for server in self.servers if server.port == port)

    @property
    def replicas(self):
        return [server for server in self.servers if server is not self.primary]

    def settle(self):
        """Wait until each Sentinel sees the same primary, two healthy replicas, and its peers."""

        def sees_all(sentinel):
            group = sentinel.client.sentinel_master(self.NAME)
            states = [
                (replica["flags"], replica["master-link-status"])
                for replica in sentinel.client.sentinel_slaves(self.NAME)
            ]
            view = group["flags"], group["port"], group["num-other-sentinels"], states
            return view == ("master", self.primary.port, 2, [("slave", "ok")] * 2)

        eventually(
            lambda: all(map(sees_all, self.sentinels)) and self.primary.replicas_online == 2, 60
        )

    def force_failover(self):
        """`SENTINEL FAILOVER`, during which the old primary goes on taking writes."""
        old = self.primary
        eventually(lambda: self.sentinels[-1]("SENTINEL", "FAILOVER", self.NAME))
        eventually(lambda: self.primary is not old)


class Cluster(Group):
    """Three primaries, with a replica each if `replicated`."""

    def __init__(self, folder, replicated=False):
        super().__init__()
        self._folder, self._size = folder, 6 if replicated else 3

    def start(self):
        settings = {"cluster_enabled": "yes", "cluster_node_timeout": 1500}
        buses = [free_port() for _ in range(self._size)]
        self.servers = [
            self.enter_context(
                Server(self._folder / str(bus), cluster_port=bus, **settings),
            )
            for bus in buses
        ]
        slots = (0, 5461), (5462, 10922), (10923, 16383)
        for number, (server, span) in enumerate(zip(self.servers, slots, strict=False)):
            server("CLUSTER", "ADDSLOTSRANGE", *span)
            server("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        for number, server in enumerate(self.servers):
            for other, bus in zip(self.servers[:number], buses, strict=False):
                server("CLUSTER", "MEET", HOST, other.port, bus)
        for primary, replica in zip(self.servers, self.servers[3:], strict=False):
            node = primary("CLUSTER", "MYID")
            eventually(lambda: replica("CLUSTER", "REPLICATE", node))  # noqa: B023
            eventually(lambda: primary.replicas_online)  # noqa: B023
            primary("FLUSHDB")  # a replica is listed only once it has received a write
        self.url = f"redis+cluster://{self._hosts(self.servers)}"
        self.settle()

    def settle(self):
        """Wait until each node serves, and knows every other as healthy."""

        def sees_all(server):
            known = {node[1] for _, _, *nodes in server("CLUSTER", "SLOTS") for node in nodes}
            return len(known) == self._size and "cluster_state:ok" in server("CLUSTER", "INFO")

        eventually(lambda: all(map(sees_all, self.servers)), 60)

    def slot_of(self, ledger):
        return next(filter(_alive, self.servers))("CLUSTER", "KEYSLOT", ledger)

    def primary_of(self, ledger):
        slot, ranges = self.slot_of(ledger), next(filter(_alive, self.servers))("CLUSTER", "SLOTS")
        port = next(primary[1] for first, last, primary, *_ in ranges if first <= slot <= last)
        return next(server for server in self.servers if server.port == port)


def _alive(server):
    return server.process.poll() is None
