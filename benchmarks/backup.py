"""How long small queries wait while a large store is backed up, and what a mark costs them.

python -m benchmarks.backup [--gigabytes 2] [--part-mib 40]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from timeit import timeit

import numpy as np
from tabulate import tabulate

from holdoutguard_service.store.ledger import changes
from holdoutguard_service.store.ledger.keyring import Cipher
from holdoutguard_service.store.ledger.records import Position
from holdoutguard_service.store.recovery.marks import Marks
from holdoutguard_service.store.redis.keys import Part, key
from tests.support.faults import service_on
from tests.support.servers import Server, eventually

# Repeats the log's last entry, with a stored reply for each copy.
_REPEAT = """
local fields = redis.call('XREVRANGE', KEYS[2], '+', '-', 'COUNT', 1)[1][2]
for _ = 1, ARGV[2] do
  local id = redis.call('HGET', KEYS[1], 'updated') .. '-' ..
    redis.call('HINCRBY', KEYS[1], 'entries', 1)
  redis.call('XADD', KEYS[2], id, unpack(fields))
  redis.call('XADD', ARGV[1] .. 'by:kind:query', id, '', '')
  redis.call('HSET', ARGV[1] .. 'reply:' .. id, 'digest', id, 'entry', id, 'private', '')
end
"""


def fill(client, redis, size, part_bytes):
    """Half is one long log of batches, and half is sealed parts."""
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 1000)
    long = client.seal("long", labels, budget_bits=10_000)
    long.start_run().query_many([labels] * 64, rng.uniform(0, 0.001, 64))
    names = key(long.id, Part.ACCOUNT), key(long.id, Part.LOG)
    while redis.client.info("memory")["used_memory"] < size / 2:
        redis("EVAL", _REPEAT, 2, *names, key(long.id, ""), 10_000)
    for number in range(int(size / 2 / part_bytes) + 1):
        large = client.seal(f"large-{number}", rng.integers(0, 2, 1000))
        write = changes.put_sealed("filler", os.urandom(part_bytes))
        redis(write.command, key(large.id, write.part), *write.arguments)
    eventually(lambda: not redis.client.info("persistence")["aof_rewrite_in_progress"], 120)


def waits_ms(query, goes_on):
    """A query is due every 50 ms, and its wait counts from then, so a freeze counts in full."""
    waits, due = [], time.monotonic()
    while goes_on():
        time.sleep(max(due - time.monotonic(), 0))
        query()
        waits.append(1000 * (time.monotonic() - due))
        due += 0.05
    return len(waits), *np.percentile(waits, [50, 99, 100])


def mark_microseconds(folder):
    """What a request adds: it reads a mark, writes one, and signs a receipt."""
    marks, cipher, entries = Marks(folder), Cipher(bytes(32)), iter(range(1, 10**6))

    def request():
        marks.read("h-0")
        position = Position(0, next(entries), 0, 0, 0, 0)
        marks.advance("h-0", position)
        cipher.sign(".".join(map(str, position)))

    return timeit(request, number=20_000, timer=time.process_time) / 20_000 * 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=2)
    parser.add_argument("--part-mib", type=int, default=40, help="5,000,000 numbers take 40")
    given = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder, "redis"), slowlog_max_len=10**6) as redis,
        service_on(redis.url, Path(folder, "api")) as api,
    ):
        print(f"A mark and a receipt: {mark_microseconds(Path(folder)):.1f} µs a request")
        fill(api.client(), redis, given.gigabytes * 1e9, given.part_mib << 20)
        labels = np.random.default_rng(1).integers(0, 2, 1000)
        run = api.client().seal("small", labels).start_run()

        def query():
            run.query(labels, 0.0)

        end = time.monotonic() + 15
        rows = [("idle", *waits_ms(query, lambda: time.monotonic() < end))]
        redis("SLOWLOG", "RESET")
        file, began = Path(folder, "backup"), time.monotonic()
        command = ["-m", "holdoutguard", "admin", "backup", file, "--redis-url", redis.url]
        with subprocess.Popen([sys.executable, *command]) as backup:
            rows.append(("during the backup", *waits_ms(query, lambda: backup.poll() is None)))
        stored = redis.client.info("memory")["used_memory"]
        longest = max((entry["duration"] for entry in redis.client.slowlog_get(10**6)), default=0)
        print(
            f"{stored / 1e9:.1f} GB in Redis, {file.stat().st_size / 1e9:.1f} GB of backup, in "
            f"{time.monotonic() - began:.0f} s. Redis's longest command: {longest / 1000:.0f} ms"
        )
        print(tabulate(rows, ("", "queries", "median ms", "99% ms", "longest ms"), floatfmt=".1f"))


if __name__ == "__main__":
    main()
