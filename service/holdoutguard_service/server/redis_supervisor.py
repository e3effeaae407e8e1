"""Keeps a command running, and stops it once its own standard input closes.

`serve` holds the other end of that pipe, so even `kill -9` leaves no Redis behind. This runs as a
script, on the standard library alone, so that it starts in milliseconds.
"""

import os
import select
import subprocess
import sys

READY = b"r"
"""From `serve`. Until then a command that ends is not restarted: it would only fail again."""


def supervise(command: list[str], lock: int) -> int:
    def start() -> "subprocess.Popen[bytes]":
        # The command inherits the lock, so no second Redis opens these files while it lives.
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[lock])

    process, ready = start(), False
    while True:
        if select.select([sys.stdin], [], [], 0.1)[0]:
            if os.read(sys.stdin.fileno(), 1) != READY:
                process.terminate()
                return process.wait()
            ready = True
        elif process.poll() is not None:
            if not ready:
                return process.returncode
            process = start()


if __name__ == "__main__":
    sys.exit(supervise(sys.argv[2:], int(sys.argv[1])))
