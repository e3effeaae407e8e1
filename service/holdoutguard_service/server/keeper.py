"""Keeps a command running, and stops it once its own standard input closes.

`serve` holds the other end of that pipe, so even `kill -9` leaves no Redis behind. This runs as a
script, on the standard library alone, so that it starts in milliseconds.
"""

import select
import subprocess
import sys
import time

_FIRST_START_SECONDS = 2


def keep(command: list[str], lock: int) -> int:
    began = time.monotonic()
    served = False
    while True:
        # The command inherits the lock, so no second Redis opens these files while it lives.
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[lock])
        while process.poll() is None:
            if select.select([sys.stdin], [], [], 0.05)[0]:
                process.terminate()
                return process.wait()
        served = (
            served or process.returncode <= 0 or time.monotonic() - began > _FIRST_START_SECONDS
        )
        if not served:
            return process.returncode
        if select.select([sys.stdin], [], [], 0.1)[0]:
            return 0


if __name__ == "__main__":
    sys.exit(keep(sys.argv[2:], int(sys.argv[1])))
